#pragma once

#include <cstdint>
#include <vector>

#include "profile/call_times.hpp"

namespace stagescope {

// Where the processes of a trace lie on one axis of time.
struct HostClocks {
  std::vector<uint64_t> start_ns;  // By process, from the earliest.
  Notices notices;                 // With several hosts: how far that can be trusted.
};

// By each host's own clock. The ranks of a job run at the same time, so if the clocks say
// otherwise, they are set aside and all hosts start together.
HostClocks AlignHosts(const CallTimes& times);

}  // namespace stagescope
