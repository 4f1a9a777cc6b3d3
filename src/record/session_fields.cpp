// The members of Session that capture fields.
#include <utility>

#include "base/text.hpp"
#include "record/capture.hpp"
#include "record/session.hpp"

namespace stagescope {

void Session::Capture(OpenCall& call, int32_t role, const stagescope_field* field,
                      ThreadState& thread) {
  if (!Records(call) || plan_.settings.level < Level::kSummary) return;
  FieldMark mark;
  try {
    mark = ReadFieldMark(field);
  } catch (const DeviceError& error) {
    DeviceReader::Blame(call, field->name, error);
    return;
  }
  if (role < STAGESCOPE_AS_INPUT || role > STAGESCOPE_AS_OUTPUT_NOW) {
    RefuseField(mark.info.name.c_str(), std::to_string(role) + " is not a stagescope_role");
  }
  if (const Filter& filter = plan_.settings.filter; filter.DropsFields()) {
    const std::scoped_lock lock(mutex_);
    field_names_.insert(mark.info.name);
    if (!filter.KeepsField(mark.info.name)) return;
  }
  std::string frame;
  if (role != STAGESCOPE_AS_OUTPUT) {
    const DeviceTimer::Pause pause(streams_.timer(), thread, call);
    AppendCapture(call, role == STAGESCOPE_AS_OUTPUT_NOW ? Side::kOutput : Side::kInput, mark,
                  thread, frame);
  }
  // Under the call's lock, so that no capture can follow the call's end in the file.
  const std::scoped_lock lock(call.mutex);
  if (call.handle == 0) RefuseField(mark.info.name.c_str(), "its stage has ended");
  writer_->Append(frame);
  if (role == STAGESCOPE_AS_OUTPUT || role == STAGESCOPE_AS_INOUT) {
    call.outputs.push_back(std::move(mark));
    ++waiting_outputs_;
  }
}

void Session::AppendCapture(const OpenCall& call, Side side, const FieldMark& field,
                            ThreadState& thread, std::string& frames) {
  const auto read = [&](const FieldMark& ready) {
    return ReadField(call, side, ready, thread.scratch);
  };
  if (!field.device && (call.is_plain || !call.device.stream)) {
    AppendFrame(frames, read(field));
    return;
  }
  try {
    const bool needs_values = live_ || (perturber_ && side == Side::kOutput);
    const auto event = device_reader_->Read(call, side, field, needs_values, thread, read);
    if (event) AppendFrame(frames, *event);
  } catch (const DeviceError& error) {
    DeviceReader::Blame(call, field.info.name.c_str(), error);
  }
}

CaptureEvent Session::ReadField(const OpenCall& call, Side side, const FieldMark& field,
                                Buffer& scratch) {
  CaptureEvent event{.call = call.id, .side = side, .time_ns = Now(), .address = field.address};
  event.field = writer_->Define(field.info);
  RecentArrays::Array recent;
  ChunkSink keep;
  if (plan_.settings.level == Level::kFull) {
    keep = [&](const Hash& hash, auto bytes) {
      event.chunks.push_back(writer_->Store(hash, bytes));
    };
  } else if (recent_) {
    keep = [&](const Hash& hash, auto bytes) { recent.push_back(recent_->Copy(hash, bytes)); };
  }
  event.summary = field.device ? CaptureDeviceArray(field, field.producer, keep, scratch)
                               : CaptureArray(field, keep, scratch);
  if (recent_) recent_->Add(call.id, std::move(recent));
  if (watch_) watch_->Look(call, field.info, event);
  const bool is_isolated = live_ && live_->Capture(event, field);
  if (perturber_ && side == Side::kOutput)
    perturber_->Perturb(call, field, is_isolated, scratch, event);
  event.duration_ns = Now() - event.time_ns;
  return event;
}

std::string Session::ReasonToStop() const {
  if (live_ && live_->wants_stop()) return "stopped at the first finding";
  if (!watch_ || !watch_->wants_stop()) return {};
  return "stopped by --stop-on. Next: stagescope nan " + ShellWord(plan_.directory);
}

std::string Session::CaptureOutputs(OpenCall& call, CallStatus status, ThreadState& thread) {
  std::string frame;
  if (plan_.settings.level < Level::kSummary) return frame;
  std::unique_lock lock(call.mutex);
  const std::vector<FieldMark> outputs = std::exchange(call.outputs, {});
  lock.unlock();
  waiting_outputs_ -= static_cast<int64_t>(outputs.size());
  if (outputs.empty() || status == CallStatus::kFailed) return frame;
  const DeviceTimer::Pause pause(streams_.timer(), thread, call);
  for (const FieldMark& output : outputs) {
    if (abandoned_) break;
    // The last output goes out with the end of the call, which saves a write.
    writer_->Append(std::exchange(frame, {}));
    Shielded(&call, [&] { AppendCapture(call, Side::kOutput, output, thread, frame); });
  }
  return frame;
}

}  // namespace stagescope
