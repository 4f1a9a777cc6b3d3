// The members of Session that put calls on streams, and read fields from devices.
#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/text.hpp"
#include "device/host_copy.hpp"
#include "record/devices/checker.hpp"
#include "record/guest.hpp"

namespace stagescope {
namespace {

// A kernel that never ends must not keep the program from ending.
constexpr auto kLongestFinalWait = std::chrono::seconds(30);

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

void Session::OnStream(OpenCall& call, Stream stream, ThreadState& thread, uint64_t now) {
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
  if (plan_.settings.check_device)
    Checker::Instance().CheckAt(stream, "the entry of " + call.Name());
  if (call.id == 0 || abandoned_) return;
  try {
    const Track track = backend->TrackOf(stream);
    if (!track.why_untimed.empty() && IsNews(track.why_untimed)) {
      Say(call.Name() + " is not timed on the device: " + track.why_untimed);
    }
    if (track.clock == nullptr) return;
    Lane& lane = timer_->LaneOf(stream, track);
    timer_->Mark(lane, stream, Lane::Point::kBegin, call.id);
    call.device.lane = &lane;
    CollectAtExit();
  } catch (const DeviceError& error) {
    if (error.is_fault) Checker::Instance().Noticed(error, "the entry of " + call.Name());
  }
}

void Session::LeaveStream(OpenCall& call, ThreadState& thread, uint64_t now) {
  const Stream stream = StreamOf(call, thread);
  Lane* lane = std::exchange(call.device.lane, nullptr);
  if (!stream) return;
  if (BackendFor(stream.api)->IsCapturing(stream)) {
    call.work.device = DeviceUse::kCaptured;
    return;
  }
  try {
    const uint64_t enqueue_ns =
        call.thread == &thread ? ProgramNs(thread, now) - call.device.program_ns_at_entry : 0;
    if (lane != nullptr) {
      timer_->Mark(*lane, stream, Lane::Point::kEnd, call.id,
                   static_cast<uint64_t>(std::max<int64_t>(static_cast<int64_t>(enqueue_ns), 0)));
    }
  } catch (const DeviceError& error) {
    if (error.is_fault && !plan_.settings.check_device)
      Checker::Instance().Noticed(error, "the end of " + call.Name());
  }
  if (plan_.settings.check_device) {
    Checker::Instance().CheckAt(stream, "the end of " + call.Name(),
                                call.device.began_captured ? 1 : 0);
  }
  CollectDeviceTimes(false);
}

void Session::CollectDeviceTimes(bool waits) {
  if (const std::scoped_lock lock(mutex_); !timer_ || !timer_->is_used() || closed_ || abandoned_)
    return;
  const auto start = std::chrono::steady_clock::now();
  for (;; std::this_thread::sleep_for(std::chrono::microseconds(100))) {
    if (const auto fault = timer_->Collect(waits)) {
      Checker::Instance().Noticed(*fault, "the reading of a stage's time");
    }
    if (!waits || !timer_->is_waiting()) return;
    if (std::chrono::steady_clock::now() - start > kLongestFinalWait) break;
  }
  Say("a device is still at work after 30 s, so the last calls have no device time");
  timer_->GiveUp();
}

void Session::BlameField(const OpenCall& call, const char* name, const DeviceError& error) {
  if (error.is_fault) {
    Checker::Instance().Noticed(error,
                                "the reading of field " + Quoted(name) + " of " + call.Name());
  } else {
    RefuseField(name, std::string("the device refused to read it: ") + error.what());
  }
}

bool Session::AwaitField(const OpenCall& call, const FieldMark& field, ThreadState& thread) {
  const Stream stream = StreamOf(call, thread);
  const Api api = field.device ? field.device->api : call.device.stream.api;
  Backend& backend = *BackendFor(api);
  if (api == Api::kOpenCl && stream.api != api) {
    RefuseField(field.info.name.c_str(),
                "a buffer is read through a queue; use a stagescope::opencl::Stage");
  }
  // Which stream has the array's work is not known, so all are waited for.
  const bool waits_for_all =
      api == Api::kCuda && (stream.api != api || call.device.uses_other_streams);
  const auto is_capturing = [](Stream given) {
    return given && BackendFor(given.api)->IsCapturing(given);
  };
  if (is_capturing(stream) || is_capturing(field.producer) ||
      (waits_for_all && Checker::Instance().MayBeCapturing(backend))) {
    const Note note{Note::Kind::kUnseen, call.stage->path,
                    "the fields of " + call.Name() +
                        " were not recorded: a graph was being captured, so its "
                        "work had not run. Mark the stage that launches the graph, and leave this "
                        "one out with --stage"};
    if (IsNews(note.subject)) {
      Say(note.message);
      Keep(note);
    }
    return false;
  }
  const WaitingTime waiting(thread);
  if (field.producer && field.producer != stream)
    BackendFor(field.producer.api)->Wait(field.producer);
  if (field.device) {
    backend.WaitFor(*field.device, waits_for_all ? Stream{} : stream);
  } else if (stream) {
    backend.Wait(stream);
  }
  return true;
}

std::optional<CaptureEvent> Session::ReadWithDevice(const OpenCall& call, Side side,
                                                    const FieldMark& field, ThreadState& thread) {
  if (field.device && field.device->api == Api::kCuda && side == Side::kOutput &&
      !LocateCudaPointer(field.data)) {
    RefuseField(field.info.name.c_str(),
                "its memory was freed before the stage ended; use output_now");
  }
  if (!AwaitField(call, field, thread)) return std::nullopt;
  FieldMark ready = field;
  ready.producer = StreamOf(call, thread);
  const bool needs_values = live_ || (jitter_ && side == Side::kOutput);
  if (!field.device || field.device->is_on_host || needs_values) ready.device.reset();
  if (!field.device || field.device->is_on_host || !needs_values) {
    return ReadField(call, side, ready, thread.scratch);
  }
  const HostCopy copy(*field.device, ready.producer, field.info);
  ready.data = copy.data();
  CaptureEvent event = ReadField(call, side, ready, thread.scratch);
  if (event.replacement) copy.WriteBack();
  return event;
}

}  // namespace stagescope
