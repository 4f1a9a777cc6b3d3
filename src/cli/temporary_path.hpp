#pragma once

#include <string>

namespace stagescope {

// A file, or a directory of files and directories, that is removed when this is destroyed, or when
// Ctrl-C or a like signal ends the command. They are made and destroyed on the main thread, nested.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::string path);
  ~TemporaryPath();
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;

  // A new one, by default under the working directory, which the ranks of a parallel job share and
  // a machine's own /tmp is not.
  static TemporaryPath NewDirectory(const std::string& parent = ".");

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  static void RemoveAllAndEnd(int signal);

  std::string path_;
  const TemporaryPath* outer_;
};

}  // namespace stagescope
