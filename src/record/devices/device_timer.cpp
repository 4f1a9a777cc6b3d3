#include "record/devices/device_timer.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "record/clock.hpp"
#include "record/say.hpp"

namespace stagescope {

Stream StreamOf(const OpenCall& call, const ThreadState& thread) {
  if (call.is_plain) return {};
  const Stream per_thread{Api::kCuda, reinterpret_cast<void*>(2)};
  return call.device.stream == per_thread && call.thread != &thread ? Stream{} : call.device.stream;
}

DeviceTimer::Pause::Pause(DeviceTimer& timer, const ThreadState& thread, const OpenCall& call)
    : timer_(timer) {
  if (!timer.is_used_) return;
  const auto pause = [&](const OpenCall& open) {
    const Stream stream = StreamOf(open, thread);
    Lane* lane = stream && open.session == call.session ? open.device.lane : nullptr;
    if (lane == nullptr || paused_.contains(lane) || BackendFor(stream.api)->IsCapturing(stream))
      return;
    try {
      timer.Mark(*lane, stream, Lane::Point::kPause);
      paused_.emplace(lane, stream);
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
                                    // The call's end will meet it too.
    }
  };
  thread.ForEachOpen(pause);
  pause(call);
}

DeviceTimer::Pause::~Pause() {
  try {
    for (const auto& [lane, stream] : paused_) timer_.Mark(*lane, stream, Lane::Point::kResume);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): as above.
  }
}

Lane& DeviceTimer::LaneOf(Stream stream, const Track& track) {
  const MutexLock lock(mutex_);
  Lane& lane = lanes_[{track.clock, track.id}];
  if (lane.clock != nullptr) return lane;
  Backend& backend = *BackendFor(stream.api);
  const auto clock = static_cast<size_t>(std::ranges::find(clocks_, track.clock) - clocks_.begin());
  if (clock == clocks_.size()) clocks_.push_back(track.clock);
  lane.definition =
      writer_->Define(StreamName{static_cast<uint32_t>(clock), track.id,
                                 backend.LimitsOf(stream).device, backend.NameOf(stream)});
  lane.clock = track.clock;
  is_used_ = true;
  return lane;
}

void DeviceTimer::Mark(Lane& lane, Stream stream, Lane::Point point, uint64_t call,
                       uint64_t enqueue_ns) {
  // Under the lock, so that the list is in the stream's order.
  const MutexLock lock(mutex_);
  lane.waiting.push_back({lane.clock->Mark(stream), point, call, enqueue_ns});
  if (lane.waiting.size() == 1) busy_.push_back(&lane);
}

void DeviceTimer::Take(Lane& lane, const Lane::Waiting& marker, int64_t ns) {
  if (const auto since = std::exchange(lane.paused_since_ns, std::nullopt))
    lane.paused_ns += ns - *since;
  if (marker.point == Lane::Point::kPause) lane.paused_since_ns = ns;
  if (marker.point == Lane::Point::kBegin) lane.begun[marker.call] = {ns, lane.paused_ns};
  if (marker.point != Lane::Point::kEnd) return;
  const auto begun = lane.begun.extract(marker.call);
  if (!begun) return;
  const int64_t duration = std::max<int64_t>(ns - begun.mapped().ns, 0);
  const int64_t paused =
      std::clamp<int64_t>(lane.paused_ns - begun.mapped().paused_before_ns, 0, duration);
  AppendFrame(frames_, DeviceTimeEvent{marker.call, lane.definition, begun.mapped().ns,
                                       static_cast<uint64_t>(duration),
                                       static_cast<uint64_t>(paused), marker.enqueue_ns});
}

std::optional<DeviceError> DeviceTimer::Collect(bool flushes) {
  constexpr uint64_t kLongestDelayNs = 5'000'000;
  std::optional<DeviceError> fault;
  if (!is_used_) return fault;
  const MutexLock lock(mutex_);
  for (Lane* lane : busy_) {
    for (; !lane->waiting.empty(); lane->waiting.pop_front()) {
      try {
        const auto ns = lane->clock->Read(lane->waiting.front().marker);
        if (!ns) break;
        Take(*lane, lane->waiting.front(), *ns);
      } catch (const DeviceError& error) {
        lane->begun.clear();
        if (error.is_fault) fault = error;
      }
    }
  }
  std::erase_if(busy_, [](const Lane* lane) { return lane->waiting.empty(); });
  if (frames_.empty()) return fault;
  if (const uint64_t now = MonotonicNs(); flushes || now >= due_ns_) {
    writer_->Append(std::exchange(frames_, {}));
    due_ns_ = now + kLongestDelayNs;
  }
  return fault;
}

std::optional<DeviceError> DeviceTimer::CollectAll() {
  // A kernel that never ends must not keep the program from ending.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  for (std::optional<DeviceError> fault;;
       std::this_thread::sleep_for(std::chrono::microseconds(100))) {
    if (const auto found = Collect(true); !fault) fault = found;
    const MutexLock lock(mutex_);
    if (!busy_.empty() && std::chrono::steady_clock::now() > deadline) {
      Say("a device is still at work after 30 s, so the last calls have no device time");
      for (Lane* lane : std::exchange(busy_, {})) lane->waiting.clear();
    }
    if (busy_.empty()) return fault;
  }
}

}  // namespace stagescope
