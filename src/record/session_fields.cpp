// The members of Session that capture fields.
#include <utility>

#include "base/text.hpp"
#include "record/capture.hpp"
#include "record/session.hpp"

namespace stagescope {

void Session::Capture(OpenCall& call, int32_t role, const stagescope_field* field,
                      ThreadState& thread) {
  if (call.id == 0 || abandoned_ || plan_.settings.level < Level::kSummary) return;
  FieldMark mark;
  try {
    mark = ReadFieldMark(field);
  } catch (const DeviceError& error) {
    BlameField(call, field->name, error);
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
    const DeviceTimer::Pause pause(*timer_, thread, call);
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
  if (!field.device && (call.is_plain || !call.device.stream)) {
    AppendFrame(frames, ReadField(call, side, field, thread.scratch));
    return;
  }
  try {
    if (const auto event = ReadWithDevice(call, side, field, thread)) AppendFrame(frames, *event);
  } catch (const DeviceError& error) {
    BlameField(call, field.info.name.c_str(), error);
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
  if (watch_) WatchSpecials(call, field.info, event);
  if (live_ || jitter_) Intervene(call, field, scratch, event);
  event.duration_ns = Now() - event.time_ns;
  return event;
}

void Session::WatchSpecials(const OpenCall& call, const FieldInfo& field,
                            const CaptureEvent& event) {
  const auto sighting = watch_->Look(call.stage->path, field, event);
  if (!sighting) return;
  const std::string message = std::string(SideName(event.side)) + " " + Quoted(field.name) +
                              " of " + call.Name() + " " + sighting->message;
  Say(message);
  if (!sighting->stops) return;
  Keep(Note{Note::Kind::kLiveFinding, "--stop-on", message});
}

std::string Session::ReasonToStop() const {
  if (live_ && live_->wants_stop()) return "stopped at the first finding";
  if (!watch_ || !watch_->wants_stop()) return {};
  return "stopped by --stop-on. Next: stagescope nan " + ShellWord(plan_.directory);
}

// Compares the values that have been saved, and then replaces or nudges those of an output.
void Session::Intervene(const OpenCall& call, const FieldMark& field, Buffer& scratch,
                        CaptureEvent& event) {
  const bool isolated = live_ && live_->Capture(event, field);
  const bool nudges = jitter_ && IsFloating(field.info.type);
  if (event.side == Side::kInput || field.info.cells() == 0 ||
      (!nudges && !plan_.settings.isolate)) {
    return;
  }
  if (!field.IsWritable()) {
    ReportUnwritable(call, field);
    return;
  }
  if (nudges) jitter_->Nudge(field, call.id, event.summary.hash, isolated);
  if (!nudges && !isolated) return;
  event.replacement = CaptureArray(field, {}, scratch).hash;
  if (nudges) jitter_->Remember(field, call.id, *event.replacement);
}

void Session::ReportUnwritable(const OpenCall& call, const FieldMark& field) {
  const std::string subject =
      "output " + Quoted(field.info.name) + " of " + Quoted(call.stage->path);
  if (!IsNews(subject)) return;
  const Note note{
      Note::Kind::kUnwritable, subject,
      subject + " cannot be written, so it was not " +
          (plan_.settings.isolate ? "isolated" : "nudged") +
          ": it is constant, broadcast or a copy. Mark the buffer that the program goes on with"};
  Say(note.message);
  Keep(note);
}

std::string Session::CaptureOutputs(OpenCall& call, CallStatus status, ThreadState& thread) {
  std::string frame;
  if (plan_.settings.level < Level::kSummary) return frame;
  std::unique_lock lock(call.mutex);
  const std::vector<FieldMark> outputs = std::exchange(call.outputs, {});
  lock.unlock();
  waiting_outputs_ -= static_cast<int64_t>(outputs.size());
  if (outputs.empty() || status == CallStatus::kFailed) return frame;
  const DeviceTimer::Pause pause(*timer_, thread, call);
  for (const FieldMark& output : outputs) {
    if (abandoned_) break;
    // The last output goes out with the end of the call, which saves a write.
    writer_->Append(std::exchange(frame, {}));
    Shielded(&call, [&] { AppendCapture(call, Side::kOutput, output, thread, frame); });
  }
  return frame;
}

}  // namespace stagescope
