#include "record/perturbation/perturber.hpp"

#include "base/text.hpp"
#include "record/capture.hpp"

namespace stagescope {

Perturber::Perturber(const RecordSettings& settings, TraceWriter& writer)
    : isolates_(settings.isolate), writer_(writer), jitter_(settings.jitter) {}

void Perturber::Perturb(const OpenCall& call, const FieldMark& field, bool is_isolated,
                        Buffer& scratch, CaptureEvent& event) {
  const bool nudges = jitter_ && IsFloating(field.info.type);
  if (field.info.cells() == 0 || (!nudges && !isolates_)) return;
  if (!field.IsWritable()) {
    ReportUnwritable(call, field);
    return;
  }
  if (nudges) jitter_->Nudge(field, call.id, event.summary.hash, is_isolated);
  if (!nudges && !is_isolated) return;
  event.replacement = CaptureArray(field, {}, scratch).hash;
  if (nudges) jitter_->Remember(field, call.id, *event.replacement);
}

void Perturber::ReportUnwritable(const OpenCall& call, const FieldMark& field) {
  const std::string subject =
      "output " + Quoted(field.info.name) + " of " + Quoted(call.stage->path);
  const Note note{
      Note::Kind::kUnwritable, subject,
      subject + " cannot be written, so it was not " + (isolates_ ? "isolated" : "nudged") +
          ": it is constant, broadcast or a copy. Mark the buffer that the program goes on with"};
  if (unwritable_.Say(subject, note.message)) writer_.Append(Framed(note));
}

}  // namespace stagescope
