#pragma once

#include <filesystem>
#include <string>

namespace stagescope {

// The build tree, an installation and a wheel all keep the same places relative to the command.
inline std::string Beside(const char* relative) {
  const auto directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return std::filesystem::weakly_canonical(directory / relative);
}

}  // namespace stagescope
