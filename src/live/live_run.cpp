#include "live/live_run.hpp"

#include "base/file.hpp"
#include "base/text.hpp"
#include "diff/lone_fields.hpp"
#include "diff/noise_trace.hpp"
#include "live/replace.hpp"
#include "report/wording.hpp"
#include "trace/conform.hpp"
#include "trace/reader.hpp"

namespace stagescope {

namespace {

PortPrecisions PrecisionsFromEnvironment(const RecordSettings& settings) {
  const char* path = std::getenv(kPortTraceVariable);
  if (path == nullptr) return {settings.precision, nullptr};
  const Trace port = ReadNativeTrace(path, ReadDepth::kEverything, 0);
  return {settings.precision, &port};
}

// An isolated run's inputs are mostly the reference's, and so need no copy.
std::shared_ptr<const ArrayReader> ReaderOfSameBytes(const FieldPair& pair) {
  if (pair.run_field().bytes() < kChunkBytes || !pair.HasValues() || !pair.SameHash())
    return nullptr;
  const ArrayView view = ArrayView::Of(*pair.reference_trace, pair.reference);
  return view.offset == 0 && IsDense(view.shape, view.strides, pair.run_field().order) ? view.reader
                                                                                       : nullptr;
}

}  // namespace

LiveRun::LiveRun(const Origin& origin, const std::string& trace, bool judges)
    : settings_(RecordSettings::Parse(origin.options)),
      twin_(Twin::OfThisProcess()),
      precisions_(PrecisionsFromEnvironment(settings_)),
      // A jittered run is there to be off by a little.
      judges_(judges && !settings_.jitter && !twin_),
      memory_(origin),
      run_(memory_.trace()),
      guide_(settings_, run_, judges_),
      result_{.reference = &guide_.reference(),
              .run = &run_,
              .options = {.precision = PrecisionToJudgeIn(settings_.precision, guide_.noise()),
                          .noise = guide_.noise()}},
      judge_(result_) {
  run_.path = trace;
  if (const char* path = std::getenv(kLoneOutputsVariable);
      path != nullptr && twin_ && twin_->rounds()) {
    const std::string keys = File::OpenForReading(path).ReadAll();
    for (const std::string_view key : SplitUnescaped(keys, '\n')) lone_outputs_.emplace(key);
  }
  const char* run_id = std::getenv(kRunIdVariable);
  announces_ = run_id == nullptr || !std::string_view(run_id).starts_with(kLaunchedByCheck);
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
  // The keys to sort by may be yet to come.
  if (pair->reference == kNone || !pair->reference_field().terms.convention.sort_by.empty()) {
    if (judges_) judge_.Skip(id);
    return;
  }
  // The recorder reports a buffer that is read-only.
  const bool isolates =
      settings_.isolate && event.side == Side::kOutput && writable && pair->ShapesAgree();
  run_.EditCapture(id).replaced = isolates;
  if (judges_) JudgeField(pair, open->second, outcome);
  if (pair.use_count() > 1) memory_.Retain(id, ReaderOfSameBytes(*pair));
  if (twin_ && event.side == Side::kInput) PerturbInput(*pair, data, outcome);
  if (twin_ && event.side == Side::kOutput && !pair->SameHash()) KeepValues(id, outcome);
  if (isolates && (lone_outputs_.empty() || !lone_outputs_.contains(OutputKey(run_, id))))
    Isolate(*pair, data, outcome);
}

std::optional<Nudge> LiveRun::NudgeFor(const FieldPair& pair) const {
  // A step of float8 is far more than any rounding before it.
  const ElementType type = pair.run_field().type;
  if (!twin_ || twin_->rounds() || !IsFloating(type) || IsFloat8(type)) return std::nullopt;
  // A coarser type can round a threshold such as 1 - 1e-8 onto a whole number.
  const bool is_coarser = !pair.precision().is_storage() &&
                          pair.precision().epsilon > Traits(pair.reference_field().type).epsilon;
  return Nudge{twin_->kind == Twin::Kind::kPlus ? Nudge::Kind::kPlus : Nudge::Kind::kMinus,
               twin_->seed, precisions_.Of(run_, pair.run), twin_->seeks_flips() && is_coarser};
}

void LiveRun::PerturbInput(const FieldPair& pair, std::byte* data, LiveOutcome& outcome) {
  const FieldInfo& field = pair.run_field();
  // What `wrap` hands over is a copy of an input that has been used already.
  const std::optional<Nudge> nudge = field.found ? std::nullopt : NudgeFor(pair);
  if (!pair.ShapesAgree() || field.cells() == 0) return;
  const NudgedInput nudged = nudge ? NudgeInput(pair, *nudge) : NudgedInput{"", !pair.SameHash()};
  if (nudged.is_farther) KeepValues(pair.run, outcome);
  outcome.replaced = !nudged.cells.empty() && private_memory_.Holds(field, data);
  if (outcome.replaced) Overwrite(field, nudged.cells, data);
}

void LiveRun::KeepValues(CaptureId capture, LiveOutcome& outcome) const {
  if (settings_.level == Level::kFull) return;
  const FieldInfo& field = run_.FieldOf(capture);
  std::string& bytes = outcome.arrays.emplace_back(field.bytes(), '\0');
  ArrayView::Of(run_, capture).CopyTo(reinterpret_cast<std::byte*>(bytes.data()), field.order);
}

void LiveRun::JudgeField(const Held& pair, OpenCall& call, LiveOutcome& outcome) {
  Progress unused;
  const Comparison comparison = Compare(*pair, std::nullopt, unused);
  const size_t earlier_findings = result_.findings.size();
  const FieldResult& field = judge_.Take(*pair, comparison);
  const auto number = static_cast<uint32_t>(result_.results.size() - 1);
  if (settings_.level != Level::kFull && comparison.basis == Comparison::Basis::kValues)
    outcome.events += Framed(WitnessOf(result_, number, comparison));
  if (result_.findings.size() > earlier_findings) Announce(pair, call, outcome);
  latest_[pair->run_field().name] =
      field.ruling.standing == Standing::kEquivalent && field.error > 0 && !field.has_noise
          ? pair
          : nullptr;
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
  if (settings_.keep_going && announces_) outcome.report = text;
  // The other ranks may never come so far, and then no whole array shows it.
  if (guide_.is_joined() && announces_)
    outcome.report = text + "\n  " + Join(ExplainFinding(result_, result_.findings.back()), "\n  ");
  KeepValues(pair->run, outcome);
  for (const Held& input : call.inputs) KeepValues(input->run, outcome);
}

void LiveRun::Isolate(const FieldPair& pair, std::byte* data, LiveOutcome& outcome) {
  run_.EditCapture(pair.run).replaced = outcome.replaced =
      ReplaceWithReference(pair, NudgeFor(pair), !twin_ || twin_->is_of_port(), data);
  if (outcome.replaced) return;
  const std::string subject = "output " + Quoted(pair.run_field().name) + " of " +
                              Quoted(run_.PathOf(pair.run_capture().call));
  if (!said_.insert(subject).second) return;
  const Note note{Note::Kind::kUnwritable, subject,
                  subject + " was not isolated: its type cannot hold the reference's values"};
  outcome.events += Framed(note);
  outcome.report += (outcome.report.empty() ? "" : "; ") + note.message;
}

void LiveRun::Expect(uint64_t call, LiveOutcome& outcome) {
  const auto open = open_.find(call);
  const CallId partner = open == open_.end() ? kNone : guide_.PartnerOfCall(open->second.id);
  if (partner == kNone) return;
  const Trace& reference = guide_.reference();
  for (const CaptureId id : reference.CapturesOf(partner)) {
    if (!CanConformTo(reference, id)) continue;
    ExpectedField field = ReadExpected(reference, id);
    outcome.arrays.emplace_back(1, static_cast<char>(field.side));
    outcome.arrays.push_back(Framed(field.info));
    outcome.arrays.push_back(std::move(field.cells));
  }
}

void LiveRun::End(uint64_t call) {
  const auto ended = open_.extract(call);
  if (!ended) return;
  run_.SetStatus(ended.mapped().id, CallStatus::kEnded);
  guide_.End(ended.mapped().id);
}

}  // namespace stagescope
