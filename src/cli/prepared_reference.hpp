#pragma once

#include <optional>
#include <string>

#include "cli/temporary_path.hpp"
#include "trace/settings.hpp"

namespace stagescope {

// The reference of --against, checked before the program starts. One in another format is converted
// beside the trace, outside the program's process, and removed again by the destructor.
class PreparedReference {
 public:
  // Does nothing without --against. Throws Error.
  PreparedReference(const Options& given, const RecordSettings& settings, const std::string& trace);

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  std::optional<TemporaryPath> copy_;
};

}  // namespace stagescope
