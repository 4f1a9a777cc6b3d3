#pragma once

#include <unistd.h>
#include <filesystem>
#include <string>
#include "base/error.hpp"
#include "base/file.hpp"

namespace stagescope {

// The build tree, an installation and a wheel all keep the same places relative to the command.
inline std::string Beside(const char* relative) {
  const auto directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return std::filesystem::weakly_canonical(directory / relative);
}

// Returns the path of one of our own files. Throws Error if it cannot be read.
inline std::string RequireInstalled(std::string path) {
  if (access(path.c_str(), R_OK) == 0) return path;
  throw Error(SystemFailure("read", path) + ". Install Stagescope again");
}

}  // namespace stagescope
