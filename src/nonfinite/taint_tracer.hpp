#pragma once

#include <vector>

#include "nonfinite/births.hpp"

namespace stagescope {

struct TracedTaints {
  TaintGraph graph;
  std::vector<Birth> births;
};

// Follows NaN and Inf through every capture of a trace.
TracedTaints TraceTaints(const LineageGraph& graph, const Expectations& expectations);

}  // namespace stagescope
