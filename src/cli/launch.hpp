#pragma once

#include <string>
#include <vector>

#include "trace/settings.hpp"

namespace stagescope {

struct Launch {
  std::vector<std::string> program;
  std::string trace;
  Options options;
};

// Runs a program with recording on, then checks its trace and reports on standard error. Returns
// the exit status of `run`. Throws Error if the program cannot be started.
int RecordProgram(const Launch& launch);

}  // namespace stagescope
