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
  int64_t port_started_ns = 0;
  Options options;
  std::string pairing;  // The mapping that was made by values, if there was no other.
  std::vector<std::string> paired;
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
  void Prepare(const Trace& run, DiffOptions& compared) const;
  void Complete(DiffResult& result) const;
};

}  // namespace stagescope
