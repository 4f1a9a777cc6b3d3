#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "cli/launch.hpp"

namespace stagescope {

// Has a run save each file before it changes it, and puts them back afterwards. Throws Error.
class FileGuard {
 public:
  // Adds to the variables of the launch. Its trace and its log are not put back.
  FileGuard(const std::string& journal, Launch& launch);

  // For a run whose files stay: none is copied, and PutBack must not be called.
  void OnlyList() const;
  // The regular files that the run has written and left, in order of their paths.
  [[nodiscard]] std::vector<std::string> Written() const;
  // False if a process of the run was not guarded, so that what it wrote is still there.
  bool PutBack();

 private:
  using Copies = std::map<std::filesystem::path, std::filesystem::path>;

  // By path, so a directory comes before what it holds.
  [[nodiscard]] Copies AllCopies() const;
  [[nodiscard]] Copies UsersCopies() const;
  [[nodiscard]] std::filesystem::path TracePath() const;

  std::filesystem::path journal_;
  const Launch& launch_;
};

}  // namespace stagescope
