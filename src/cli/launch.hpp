#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "trace/settings.hpp"

namespace stagescope {

struct Launch {
  std::vector<std::string> program;
  std::string trace;
  Options options;
  std::string log;  // The file for what the program prints. It is then not judged live.
};

// The user has interrupted a command that runs several programs. It ends by that signal.
class Interruption : public Error {
 public:
  explicit Interruption(int number) : Error("interrupted"), signal(number) {}

  int signal;
};

struct Recording {
  int program_status = 0;
  bool has_calls = false;
  bool succeeded = false;
  bool has_findings = false;
  bool job_was_stopped = false;
  bool is_split_differently = false;  // Than the reference of --against.
  bool may_lack_calls = false;  // Under --against, the work is shared among several processes.
};

// Runs a program with recording on, then checks its trace and reports on standard error. Throws
// Error if the program cannot be started.
Recording RecordProgram(Launch launch);
// The end of what a program printed, for a message: each line follows a line break.
std::string LastLines(const std::string& path);

}  // namespace stagescope
