#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ledger/notice.hpp"
#include "match/mapping.hpp"

namespace stagescope {

// The traces of a comparison, each as it must be seen for its calls and cells to meet the others':
// files of arrays given stages, ranks and blocks joined, the mapping applied and axes matched.
// They may refer to those that were given.
struct Reconciled {
  std::shared_ptr<const Trace> reference;
  std::shared_ptr<const Trace> run;
  std::vector<std::shared_ptr<const Trace>> noise;
  Notices notices;
  uint64_t outputs_left_out = 0;  // By the mapping, or for a file that holds only the last values.
};

// Throws Error.
Reconciled Reconcile(const Trace& reference, const Trace& run,
                     const std::vector<const Trace*>& noise, const Mapping& mapping,
                     const Filter& filter, bool forgets_halos);

// Whether two traces came from one program with one command line.
bool SameCommand(const Trace& first, const Trace& second);

inline bool IsNoiseOfPort(const Trace& noise) {
  return noise.processes.front().origin.options.find(kNoiseOption)->second == kNoiseOfPort;
}

inline bool IsTwinOfOnly(const Trace& noise, const Trace& one, const Trace& other) {
  return SameCommand(noise, one) && !SameCommand(noise, other);
}

}  // namespace stagescope
