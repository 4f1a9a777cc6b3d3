#pragma once

#include "cli/runs.hpp"
#include "diff/result.hpp"
#include "locate/parting.hpp"

namespace stagescope {

// How `check` runs one of its two programs in isolation.
struct IsolatedProgram {
  std::string command;
  Options options;
  Runs::Variables variables;
};

// These run both wrapped programs again, and give the result its statement, or a notice of why it
// has none.
struct Locator {
  const Trace& unmapped;  // The reference's own trace.
  IsolatedProgram reference;
  IsolatedProgram port;
  Runs& runs;

  // As far as its call.
  void LocateFirstFinding(DiffResult& result) const;
  // To their ends, for a number that they print or write.
  void LocateNumber(DiffResult& result, const std::array<OddNumber, 2>& odd,
                    double port_epsilon) const;
};

}  // namespace stagescope
