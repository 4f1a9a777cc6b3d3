#pragma once

#include <string>
#include <vector>

#include "ledger/notice.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// What two isolated reruns of the reference, one plain and one jittered, say about the reference
// itself: the stages that are not reproducible, and those that read state that was not recorded.
Notices ReviewReference(const Trace& reference, const Trace& again, const Trace& jittered);

}  // namespace stagescope
