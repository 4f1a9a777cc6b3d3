#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/supervisor.hpp"
#include "trace/settings.hpp"

namespace stagescope {

// With a log, it is not judged live.
struct Launch : Program {
  std::string trace;
  Options options;
};

struct Recording {
  int program_status = 0;  // Or kTimedOut.
  bool has_calls = false;
  bool succeeded = false;
  bool has_findings = false;
  bool job_was_stopped = false;
  std::optional<uint32_t> rank;  // If it answers for that one alone.
};

// Runs a program with recording on, then checks its trace and reports on standard error. Throws
// Error if the program cannot be started.
Recording RecordProgram(Launch launch);
// The end of what a program printed, for a message: each line follows a line break.
std::string LastLines(const std::string& path);

}  // namespace stagescope
