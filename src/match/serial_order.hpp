#pragma once

#include <vector>

#include "trace/trace.hpp"

namespace stagescope {

// Puts calls of one stage in the order that they would have on one thread. False if that is not
// known for all, since they are not in the parallel loops of a wrapped program.
bool SortAsIfSerial(const Trace& trace, std::vector<CallId>& calls);

}  // namespace stagescope
