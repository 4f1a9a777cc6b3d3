#pragma once

#include <string>
#include <vector>

#include "trace/settings.hpp"

namespace stagescope {

struct Launch {
  std::vector<std::string> program;
  std::string trace;
  Options options;
  std::string
      log;  // For `check`: the file for what the program prints. It is then not judged live.
};

struct Recording {
  int program_status = 0;
  bool has_calls = false;
  bool succeeded = false;
  bool has_findings = false;
  bool may_lack_calls = false;  // Under --against, the work is shared among several processes.
};

// Runs a program with recording on, then checks its trace and reports on standard error. Throws
// Error if the program cannot be started.
Recording RecordProgram(Launch launch);

}  // namespace stagescope
