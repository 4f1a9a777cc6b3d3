#pragma once

#include <optional>

#include "base/buffer.hpp"
#include "record/open_call.hpp"
#include "record/perturbation/jitter.hpp"
#include "record/say.hpp"

namespace stagescope {

// For --jitter and --isolate: tells the trace what an output was changed to, or why it could not
// be changed. Thread-safe.
class Perturber {
 public:
  Perturber(const RecordSettings& settings, TraceWriter& writer);

  // Nudges a captured output, if asked to. One that `is_isolated` holds the reference's values.
  void Perturb(const OpenCall& call, const FieldMark& field, bool is_isolated, Buffer& scratch,
               CaptureEvent& event);

 private:
  void ReportUnwritable(const OpenCall& call, const FieldMark& field);

  const bool isolates_;
  TraceWriter& writer_;
  std::optional<Jitter> jitter_;
  SaidOnce unwritable_;
};

}  // namespace stagescope
