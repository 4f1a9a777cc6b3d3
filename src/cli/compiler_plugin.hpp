#pragma once

#include <string>
#include <vector>

// A plugin fits only the release of GCC whose headers it was built with.
namespace stagescope {

// The words of a compiler's command that name the compiler, such as `ccache gcc`.
std::vector<std::string> CompilerIn(const std::vector<std::string>& words);
// The same for the one that nvcc gives the host's code to.
std::vector<std::string> HostCompilerOf(const std::vector<std::string>& words);

// The path of the one that is installed, or else of one that it builds once, in the user's cache.
// Throws Error.
std::string PluginFor(const std::vector<std::string>& compiler);

}  // namespace stagescope
