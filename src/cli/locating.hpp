#pragma once

#include "cli/runs.hpp"
#include "diff/result.hpp"

namespace stagescope {

// How `check` runs one of its two programs in isolation.
struct IsolatedProgram {
  std::string command;
  Options options;
  Runs::Variables variables;
};

// Runs both wrapped programs again, as far as the call of the first finding, and gives the result
// its statement, or a notice of why it has none. `unmapped` is the reference's own trace.
void LocateFirstFinding(DiffResult& result, const Trace& unmapped, const IsolatedProgram& reference,
                        const IsolatedProgram& port, Runs& runs);

}  // namespace stagescope
