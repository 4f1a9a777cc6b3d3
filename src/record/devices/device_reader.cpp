#include "record/devices/device_reader.hpp"

#include "base/text.hpp"
#include "device/host_copy.hpp"
#include "record/devices/checker.hpp"
#include "record/devices/device_timer.hpp"

namespace stagescope {

void DeviceReader::Blame(const OpenCall& call, const char* name, const DeviceError& error) {
  if (error.is_fault) {
    Checker::Instance().Noticed(error,
                                "the reading of field " + Quoted(name) + " of " + call.Name());
  } else {
    RefuseField(name, std::string("the device refused to read it: ") + error.what());
  }
}

bool DeviceReader::Await(const OpenCall& call, const FieldMark& field, ThreadState& thread) {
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
    if (unseen_.Say(note.subject, note.message)) writer_.Append(Framed(note));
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

std::optional<CaptureEvent> DeviceReader::Read(const OpenCall& call, Side side,
                                               const FieldMark& field, bool needs_values,
                                               ThreadState& thread, const Reader& read) {
  if (field.device && field.device->api == Api::kCuda && side == Side::kOutput &&
      !LocateCudaPointer(field.data)) {
    RefuseField(field.info.name.c_str(),
                "its memory was freed before the stage ended; use output_now");
  }
  if (!Await(call, field, thread)) return std::nullopt;
  FieldMark ready = field;
  ready.producer = StreamOf(call, thread);
  if (field.device && field.device->is_on_host) ready.device.reset();
  if (!ready.device || !needs_values) return read(ready);
  ready.device.reset();
  const HostCopy copy(*field.device, ready.producer, field.info);
  ready.data = copy.data();
  CaptureEvent event = read(ready);
  if (event.replacement) copy.WriteBack();
  return event;
}

}  // namespace stagescope
