#include "live/live_run.hpp"

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "live/replace.hpp"
#include "report/wording.hpp"
#include "trace/job.hpp"

namespace stagescope {

LiveRun::LiveRun(const Origin& origin, const std::string& trace, bool judges)
    : settings_(RecordSettings::Parse(origin.options)),
      // A jittered run is there to be off by a little.
      judges_(judges && !settings_.jitter),
      memory_(origin),
      run_(memory_.trace()),
      guide_(settings_, run_),
      result_{.reference = &guide_.reference(), .run = &run_},
      judge_(result_) {
  run_.path = trace;
}

void LiveRun::Begin(BeginEvent event, const std::string& path) {
  const auto parent = open_.find(event.parent);
  const Call call{.parent = parent == open_.end() ? kNone : parent->second.id,
                  .thread = event.thread,
                  .status = CallStatus::kOpen,
                  .number = event.number};
  guide_.Begin(open_[event.call].id = memory_.AddCall(path, call, std::move(event.meta)));
}

void LiveRun::Capture(const CaptureEvent& event, FieldInfo field, std::byte* data, bool writable,
                      LiveOutcome& outcome) {
  const auto open = open_.find(event.call);
  if (open == open_.end()) return;
  const CaptureId id =
      memory_.AddCapture({.call = open->second.id, .side = event.side, .has_summary = true},
                         std::move(field), data, {event.summary, event.address, event.time_ns});
  const Held pair(new FieldPair{result_.reference, &run_, guide_.PartnerOf(id), id},
                  [this](const FieldPair* own) {
                    memory_.Release(own->run);
                    if (own->reference != kNone) guide_.Release(own->reference);
                    delete own;
                  });
  if (guide_.is_joined() && said_.insert(kSplitDifferently).second)
    outcome.events += Framed(Note{Note::Kind::kUnmatched, kSplitDifferently});
  if (pair->reference == kNone && judges_) judge_.Skip(id);
  if (pair->reference == kNone) return;
  // The recorder reports a buffer that is read-only.
  const bool isolates =
      settings_.isolate && event.side == Side::kOutput && writable && pair->ShapesAgree();
  run_.EditCapture(id).replaced = isolates;
  if (judges_) JudgeField(pair, open->second, outcome);
  if (pair.use_count() > 1) memory_.Retain(id);
  if (isolates) Isolate(*pair, data, outcome);
}

void LiveRun::JudgeField(const Held& pair, OpenCall& call, LiveOutcome& outcome) {
  Progress unused;
  const Comparison comparison = Compare(*pair, std::nullopt, unused);
  const size_t earlier_findings = result_.findings.size();
  const FieldResult& field = judge_.Take(*pair, comparison);
  const auto& [standing, reason, scale, limit] = field.ruling;
  if (settings_.level != Level::kFull && comparison.basis == Comparison::Basis::kValues) {
    outcome.events +=
        Framed(Witness{WitnessKey(*pair, std::nullopt), comparison.interior, comparison.halo, scale,
                       limit, WordOf(standing), WordOf(reason)});
  }
  if (result_.findings.size() > earlier_findings) Announce(pair, call, outcome);
  latest_[pair->run_field().name] =
      standing == Standing::kEquivalent && field.error > 0 ? pair : nullptr;
  if (pair->run_capture().side == Side::kInput) call.inputs.push_back(pair);
}

// At once, in case the program does not live to give the whole report.
void LiveRun::Announce(const Held& pair, const OpenCall& call, LiveOutcome& outcome) {
  outcome.status = settings_.keep_going ? 0 : 1;
  if (!said_.insert("finding " + run_.PathOf(call.id) + "\n" + pair->run_field().name).second)
    return;
  const std::string text = std::string("an error enters at ") + SideName(pair->run_capture().side) +
                           " " + Printable(pair->run_field().name) + " of " +
                           run_.SelectorOf(call.id).Text();
  outcome.events += Framed(Note{.kind = Note::Kind::kLiveFinding, .message = text});
  if (settings_.keep_going) outcome.report = text;
  // The other ranks may never come so far, and then no whole array shows it.
  if (guide_.is_joined())
    outcome.report = text + "\n  " + Join(ExplainFinding(result_, result_.findings.back()), "\n  ");
  if (settings_.level == Level::kFull) return;
  const auto keep = [&](const Held& field) {
    std::string& bytes = outcome.arrays.emplace_back(field->run_field().bytes(), '\0');
    ArrayView::Of(run_, field->run)
        .CopyTo(reinterpret_cast<std::byte*>(bytes.data()), field->run_field().order);
  };
  keep(pair);
  std::ranges::for_each(call.inputs, keep);
}

void LiveRun::Isolate(const FieldPair& pair, std::byte* data, LiveOutcome& outcome) {
  run_.EditCapture(pair.run).replaced = outcome.replaced = ReplaceWithReference(pair, data);
  if (outcome.replaced) return;
  const std::string subject = "output " + Quoted(pair.run_field().name) + " of " +
                              Quoted(run_.PathOf(pair.run_capture().call));
  if (!said_.insert(subject).second) return;
  const Note note{Note::Kind::kUnwritable, subject,
                  subject + " was not isolated: its type cannot hold the reference's values"};
  outcome.events += Framed(note);
  outcome.report += (outcome.report.empty() ? "" : "; ") + note.message;
}

void LiveRun::End(uint64_t call) {
  const auto ended = open_.extract(call);
  if (!ended) return;
  run_.SetStatus(ended.mapped().id, CallStatus::kEnded);
  guide_.End(ended.mapped().id);
}

}  // namespace stagescope
