#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/diff.hpp"

namespace stagescope {

// The traces of a comparison, each as it must be seen for its calls and cells to meet the others':
// files of arrays given stages, ranks and blocks joined, the mapping applied and axes matched.
// They may refer to those that were given.
struct Reconciled {
  std::shared_ptr<const Trace> reference;
  std::shared_ptr<const Trace> run;
  std::vector<std::shared_ptr<const Trace>> noise;
  std::vector<std::string> notes;
};

// Throws Error.
Reconciled Reconcile(const Trace& reference, const Trace& run, const DiffOptions& options);

}  // namespace stagescope
