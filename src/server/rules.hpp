#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "report/json.hpp"

namespace stagescope {

// The mapping that the viewer compares by: that of a file, unless a page has applied a change to
// it. Whoever changes the file has the last word. Thread-safe; members throw Error.
class Rules {
 public:
  struct InForce {
    std::optional<std::string> text;  // None if there is no file, or it is turned off.
    bool is_unsaved = false;
    bool is_off = false;
  };

  // From the value of --map. With "none", the usual file counts once a page applies or saves rules.
  explicit Rules(const std::string& map);

  [[nodiscard]] const std::string& path() const { return path_; }
  InForce Current();
  Json Describe();
  // The file must hold one of `seen`, which are what the user began `text` from.
  void Set(const std::string& text, const std::vector<std::string>& seen, bool saves);

 private:
  std::optional<std::string> Refresh();

  const bool is_named_;  // So it must exist.
  const std::string path_;
  std::mutex mutex_;
  bool is_off_;
  std::optional<std::string> applied_;
  std::string applied_base_;
};

}  // namespace stagescope
