#include "record/devices/stream_calls.hpp"

#include <cstdlib>

#include "record/devices/checker.hpp"
#include "record/guest.hpp"

namespace stagescope {
namespace {

uint64_t ProgramNs(const ThreadState& thread, uint64_t now) {
  return now - thread.recorder_ns - thread.waited_ns;
}

// Handlers run in reverse order, so this one comes before that of a runtime which is already in
// use.
void CollectAtExit() {
  [[maybe_unused]] static const int registered =
      std::atexit([] { AsGuest([](Recorder& recorder) { recorder.CollectDeviceTimes(); }); });
}

}  // namespace

void StreamCalls::Enter(OpenCall& call, Stream stream, bool is_recorded, ThreadState& thread,
                        uint64_t now) {
  Backend* backend = BackendFor(stream.api);
  if (backend == nullptr) return;
  const uint64_t program_ns = ProgramNs(thread, now);
  {
    const std::scoped_lock lock(call.mutex);
    call.LeavePlainness();
    if (call.device.stream) throw Misuse("a second stream was not taken: a call is on one");
    call.device = {.stream = stream,
                   .program_ns_at_entry = program_ns,
                   .began_captured = backend->IsCapturing(stream)};
    call.work.device = call.device.began_captured ? DeviceUse::kCaptured : DeviceUse::kOnStream;
  }
  NoteUseOf(stream, thread);
  if (call.device.began_captured) {
    ++Checker::Instance().open_captures;
    return;
  }
  if (checks_) Checker::Instance().CheckAt(stream, "the entry of " + call.Name());
  if (!is_recorded) return;
  try {
    const Track track = backend->TrackOf(stream);
    if (!track.why_untimed.empty()) {
      untimed_.Say(track.why_untimed,
                   call.Name() + " is not timed on the device: " + track.why_untimed);
    }
    if (track.clock == nullptr) return;
    Lane& lane = timer_.LaneOf(stream, track);
    timer_.Mark(lane, stream, Lane::Point::kBegin, call.id);
    call.device.lane = &lane;
    CollectAtExit();
  } catch (const DeviceError& error) {
    if (error.is_fault) Checker::Instance().Noticed(error, "the entry of " + call.Name());
  }
}

bool StreamCalls::Leave(OpenCall& call, ThreadState& thread, uint64_t now) {
  const Stream stream = StreamOf(call, thread);
  Lane* lane = std::exchange(call.device.lane, nullptr);
  if (!stream) return false;
  if (BackendFor(stream.api)->IsCapturing(stream)) {
    call.work.device = DeviceUse::kCaptured;
    return false;
  }
  try {
    const uint64_t entered = call.device.program_ns_at_entry;
    const uint64_t enqueue_ns =
        call.thread == &thread ? std::max(ProgramNs(thread, now), entered) - entered : 0;
    if (lane != nullptr) timer_.Mark(*lane, stream, Lane::Point::kEnd, call.id, enqueue_ns);
  } catch (const DeviceError& error) {
    if (error.is_fault && !checks_) Checker::Instance().Noticed(error, "the end of " + call.Name());
  }
  if (checks_) {
    Checker::Instance().CheckAt(stream, "the end of " + call.Name(),
                                call.device.began_captured ? 1 : 0);
  }
  return true;
}

void StreamCalls::CollectTimes(bool waits) {
  if (const auto fault = waits ? timer_.CollectAll() : timer_.Collect(false)) {
    Checker::Instance().Noticed(*fault, "the reading of a stage's time");
  }
}

}  // namespace stagescope
