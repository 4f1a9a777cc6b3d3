#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.hpp"
#include "base/file.hpp"

namespace stagescope {

// A new directory that is removed again. It is under the working directory, which the ranks of a
// parallel job share and a machine's own /tmp is not.
class ScratchDirectory {
 public:
  ScratchDirectory() : path_(std::filesystem::absolute(".stagescope-XXXXXX")) {
    if (mkdtemp(path_.data()) != nullptr) return;
    path_ = std::filesystem::temp_directory_path() / "stagescope-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) throw Error(SystemFailure("make", path_));
  }
  ~ScratchDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace stagescope
