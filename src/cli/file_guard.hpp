#pragma once

#include <filesystem>
#include <string>

#include "cli/launch.hpp"

namespace stagescope {

// Has a run save each file before it changes it, and puts them back afterwards. Throws Error.
class FileGuard {
 public:
  // Adds to the variables of the launch. Its trace and its log are not put back.
  FileGuard(const std::string& journal, Launch& launch);

  // False if a process of the run was not guarded, so that what it wrote is still there.
  bool PutBack();

 private:
  std::filesystem::path journal_;
  const Launch& launch_;
};

}  // namespace stagescope
