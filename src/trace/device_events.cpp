#include "trace/device_events.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"

namespace stagescope {

void DeviceEvents::Take(const EventStream::Frame& frame) {
  if (frame.Is(EventType::kStream)) DecodeEvent(frame.payload, trace_.streams.emplace_back());
  if (frame.Is(EventType::kRemark)) DecodeEvent(frame.payload, remarks_.emplace_back());
  if (!frame.Is(EventType::kDeviceTime)) return;
  DecodeEvent(frame.payload, times_.emplace_back());
  if (first_stream_ + times_.back().stream >= trace_.streams.size()) {
    throw DamageError("it cites a stream that is not there");
  }
}

void DeviceEvents::Finish(const CallTable& calls) {
  for (RemarkEvent& remark : remarks_) {
    trace_.remarks.push_back(
        {calls.Find(remark.call), remark.kind, std::move(remark.subject), std::move(remark.text)});
  }
  std::erase_if(times_,
                [&](const DeviceTimeEvent& time) { return calls.Find(time.call) == kNone; });
  // No work starts before it is enqueued, and on an idle stream it starts at once. So the smallest
  // shift that keeps to this sets the device's clock by the host's, with no wait to measure it.
  std::map<uint32_t, WideInteger> shifts;
  const auto clock_of = [&](const DeviceTimeEvent& time) {
    return trace_.streams[first_stream_ + time.stream].clock;
  };
  for (const DeviceTimeEvent& time : times_) {
    const WideInteger needed = WideInteger{trace_.BeginNs(calls.Find(time.call))} - time.begin_ns;
    WideInteger& shift = shifts.try_emplace(clock_of(time), needed).first->second;
    shift = std::max(shift, needed);
  }
  for (const DeviceTimeEvent& time : times_) {
    trace_.device_times.push_back({calls.Find(time.call),
                                   static_cast<uint32_t>(first_stream_ + time.stream),
                                   static_cast<uint64_t>(time.begin_ns + shifts[clock_of(time)]),
                                   time.duration_ns, time.recorder_ns, time.enqueue_ns});
  }
}

}  // namespace stagescope
