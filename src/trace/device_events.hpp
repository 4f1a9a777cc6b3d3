#pragma once

#include <vector>

#include "trace/call_table.hpp"
#include "trace/event_stream.hpp"

namespace stagescope {

// Adds the streams, device times and remarks of one process to a trace. They may come before the
// calls that they cite, which wait in a thread's batch.
class DeviceEvents {
 public:
  explicit DeviceEvents(Trace& trace) : trace_(trace) {}

  // Passes over other frames. Throws DamageError.
  void Take(const EventStream::Frame& frame);
  void Finish(const CallTable& calls);

 private:
  Trace& trace_;
  size_t first_stream_ = trace_.streams.size();
  std::vector<DeviceTimeEvent> times_;
  std::vector<RemarkEvent> remarks_;
};

}  // namespace stagescope
