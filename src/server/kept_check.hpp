#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diff/result.hpp"

namespace stagescope {

// What `check` knew besides its traces. It leaves that in its directory, so that `view` comes to
// the same report.
struct KeptCheck {
  std::string reference;
  std::string port;
  std::vector<std::string> noise;
  std::array<int64_t, 2> started_ns{};  // Of the reference and of the port.
  Options options;                      // "map" is always among them.
  std::vector<std::string> paired;      // If that mapping was made by values.
  std::vector<Gap> gaps;
  std::vector<std::string> notes;  // On the runs.
  std::optional<GuiltyStatement> statement;
  std::string located;  // The finding that the statement is of.

  // `run_notices` are those of `result` that the comparison did not make.
  static void Write(const std::string& directory, const Trace& reference,
                    const std::vector<const Trace*>& noise, const DiffResult& result,
                    const Notices& run_notices);
  // None if it is no directory of `check`. Throws Error.
  static std::optional<KeptCheck> Read(const std::string& directory);

  // Before and after the comparison. They throw Error.
  void Prepare(const std::array<const Trace*, 2>& traces, DiffOptions& compared) const;
  void Complete(DiffResult& result) const;
};

}  // namespace stagescope
