#pragma once

#include <functional>
#include <optional>

#include "record/say.hpp"
#include "record/thread_state.hpp"

namespace stagescope {

// Gets a field ready for reading where a device has a part in it. Thread-safe.
class DeviceReader {
 public:
  using Reader = std::function<CaptureEvent(const FieldMark& ready)>;

  explicit DeviceReader(TraceWriter& writer) : writer_(writer) {}

  // With `needs_values`, `read` gets the cells on the host, and its changes go back to the device.
  // None if the field cannot be had.
  std::optional<CaptureEvent> Read(const OpenCall& call, Side side, const FieldMark& field,
                                   bool needs_values, ThreadState& thread, const Reader& read);
  // For an error that the recorder ran into at a field. Throws Misuse if it is the mark's fault.
  static void Blame(const OpenCall& call, const char* name, const DeviceError& error);

 private:
  bool Await(const OpenCall& call, const FieldMark& field, ThreadState& thread);

  TraceWriter& writer_;
  SaidOnce unseen_;
};

}  // namespace stagescope
