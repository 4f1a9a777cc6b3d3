#pragma once

#include <optional>
#include <string>
#include <vector>

// Finding and starting other programs.
namespace stagescope {

// The path of an executable file, as a shell would find it.
std::optional<std::string> FindProgram(const std::string& name);
// The same, but it throws Error with the cause. `command` is ours, whose option it may be meant as.
std::string RequireProgram(const std::string& name, const std::string& command);

struct Printed {
  bool succeeded = false;
  std::string text;  // Its standard output, trimmed.
};

Printed Ask(const std::vector<std::string>& words);
// Throws Error, if it returns at all.
[[noreturn]] void Become(const std::vector<std::string>& words);
// The words point into the strings.
std::vector<char*> ArgumentVector(const std::vector<std::string>& words);

// The words with a program first that gdb can load: a script's interpreter comes before it, and
// a shim of Python gives way to the real one.
std::vector<std::string> WithNativeProgram(std::vector<std::string> words);

}  // namespace stagescope
