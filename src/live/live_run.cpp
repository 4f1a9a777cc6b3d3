#include "live/live_run.hpp"

#include <unistd.h>

#include <algorithm>

#include "analysis/diff_notes.hpp"
#include "analysis/join.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "live/replace.hpp"
#include "report/diff_text.hpp"
#include "trace/directory.hpp"
#include "trace/job.hpp"
#include "trace/reader.hpp"

namespace stagescope {
namespace {

Trace OpenReference(const RecordSettings& settings, uint32_t rank) {
  if (!IsNativeTrace(settings.against)) {
    throw Error("--against " + Quoted(settings.against) +
                " is not a Stagescope trace. `stagescope run` converts other formats first");
  }
  auto trace =
      std::make_shared<Trace>(ReadNativeTrace(settings.against, ReadDepth::kEverything, rank));
  // Its fields may yet have a place in the arrays of the other ranks.
  if (trace->processes.empty()) trace->processes.emplace_back().origin.rank_count = 0;
  if (settings.map.empty()) return std::move(*trace);
  return MapReference(trace, LoadMapping(settings.map), nullptr, false);
}

bool HasOtherRanks(const Trace& reference, const Origin& origin) {
  const uint32_t count = reference.processes.front().origin.rank_count;
  // A copy of Serialbox's archives does not say how many ranks there are.
  return count != origin.rank_count &&
         (count != 1 || ListTrace(reference.path).processes.back().rank + 1 != origin.rank_count);
}

Judge::Settings JudgeSettings(const Trace& reference, const std::vector<std::string>& stages,
                              const RecordSettings& settings) {
  Judge::Settings judging{
      .history_hidden = settings.filter.DropsAny() || reference.processes.front().filter.DropsAny(),
      .isolated = settings.isolate};
  for (CaptureId id = 0; id < reference.captures.size(); ++id) {
    const Capture& capture = reference.captures[id];
    double& scale =
        judging.scales[{stages[reference.calls[capture.call].stage], reference.FieldOf(id).name}];
    // A summary covers the halo too, which may hold anything.
    if (capture.has_summary && reference.FieldOf(id).halo.empty()) {
      scale = std::max(scale, capture.summary.Scale(reference.FieldOf(id).type));
    }
  }
  return judging;
}

}  // namespace

LiveRun::LiveRun(const Origin& origin, const std::string& trace, bool judges)
    : settings_(RecordSettings::Parse(origin.options)),
      // A jittered run is there to be off by a little.
      judges_(judges && !settings_.jitter),
      reference_(OpenReference(settings_, origin.rank)),
      stage_names_(reference_.stages),
      counterparts_(reference_),
      memory_(origin),
      run_(memory_.trace()),
      finder_(reference_, origin.rank, settings_.filter),
      gaps_(reference_, run_),
      judge_(reference_, run_, JudgeSettings(reference_, stage_names_, settings_)),
      result_{.reference = &reference_, .run = &run_} {
  run_.path = trace;
  if (HasOtherRanks(reference_, origin) || HasBlocks(reference_)) joined_.emplace(settings_);
}

void LiveRun::Begin(BeginEvent event, const std::string& path, Site site) {
  const auto [known, is_new] =
      sites_.try_emplace({site.file, site.line, site.function}, run_.sites.size());
  if (is_new) run_.sites.push_back(std::move(site));
  const auto parent = open_.find(event.parent);
  const CallId id = memory_.AddCall(path,
                                    {.parent = parent == open_.end() ? kNone : parent->second.id,
                                     .thread = event.thread,
                                     .site = known->second,
                                     .status = CallStatus::kOpen,
                                     .number = event.number},
                                    std::move(event.meta));
  finder_.Pair(run_, id);
  open_[event.call].id = id;
}

bool LiveRun::IsSplitAlike(const OpenCall& call, const FieldInfo& field) const {
  const CallId partner = finder_.pairing().run.partner[call.id];
  if (partner == kNone || field.placement.blocking) return false;
  return std::ranges::any_of(reference_.CapturesOf(partner), [&](CaptureId id) {
    const FieldInfo& other = reference_.FieldOf(id);
    // With several ranks, a reference that declares no places can only be split alike.
    return other.shape == field.shape &&
           (other.placement == field.placement ||
            (other.placement.empty() && run_.processes.front().origin.rank_count > 1));
  });
}

// A field without a place may be a rank's own, such as a partial sum, and is left to `diff`.
CaptureId LiveRun::FindPart(CaptureId capture) {
  const FieldInfo& field = run_.FieldOf(capture);
  const Trace& joined = joined_->trace();
  const CallId call = run_.captures[capture].call;
  if (field.placement.empty() &&
      (run_.processes.front().origin.rank_count > 1 || !joined_->Places(field.name))) {
    has_left_fields_ = true;
    return kNone;
  }
  if (const CaptureId whole = joined_->Find(run_, capture); whole != kNone)
    return counterparts_.PartOf(joined, whole, run_, capture);
  const Process& process = joined.processes.front();
  const bool is_ignored = joined.ignores && (joined.ignores(run_.PathOf(call), nullptr) ||
                                             joined.ignores(run_.PathOf(call), &field.name));
  if (!process.filter.DropsAny() && process.ending != Ending::kStopped && !is_ignored) {
    gaps_.Add(
        {.kind = Gap::Kind::kMissingField, .call = call, .capture = capture, .position = call});
  }
  return kNone;
}

CaptureId LiveRun::FindPartner(OpenCall& call, CaptureId capture) {
  const FieldInfo& field = run_.FieldOf(capture);
  if (!joined_ && !field.placement.empty() && !std::exchange(has_seen_placement_, true) &&
      !IsSplitAlike(call, field)) {
    joined_.emplace(settings_);
  }
  if (joined_) return FindPart(capture);
  const CaptureId namesake = FindNamesake(call, capture);
  return namesake == kNone ? kNone : counterparts_.WithAxesOf(namesake, field);
}

void LiveRun::Release(const FieldPair& pair) {
  memory_.Release(pair.run);
  if (pair.reference != kNone) counterparts_.Release(pair.reference);
}

CaptureId LiveRun::FindNamesake(OpenCall& call, CaptureId capture) {
  const CallId partner = finder_.pairing().run.partner[call.id];
  if (partner == kNone) return kNone;
  const std::string& name = run_.FieldOf(capture).name;
  for (const bool exact : {true, false}) {
    for (const CaptureId id : reference_.CapturesOf(partner)) {
      const std::string& other = reference_.FieldOf(id).name;
      if (reference_.captures[id].side == run_.captures[capture].side &&
          (exact ? other == name : Lowercase(other) == Lowercase(name)) &&
          call.taken.insert(id).second) {
        return id;
      }
    }
  }
  if (reference_.ProcessOf(partner).filter.KeepsField(name) &&
      reference_.calls[partner].status != CallStatus::kOpen &&
      !(reference_.ignores && reference_.ignores(run_.PathOf(call.id), &name))) {
    gaps_.Add({.kind = Gap::Kind::kMissingField,
               .call = call.id,
               .capture = capture,
               .position = call.id});
  }
  return kNone;
}

void LiveRun::Capture(const CaptureEvent& event, FieldInfo field, std::byte* data, bool writable,
                      LiveOutcome& outcome) {
  const auto open = open_.find(event.call);
  if (open == open_.end()) return;
  OpenCall& call = open->second;
  const CaptureId id = memory_.AddCapture({.call = call.id,
                                           .side = event.side,
                                           .has_summary = true,
                                           .summary = event.summary,
                                           .address = event.address,
                                           .time_ns = event.time_ns},
                                          std::move(field), data);
  const FieldPair pair{&reference_, &run_, FindPartner(call, id), id};
  const bool isolates = settings_.isolate && event.side == Side::kOutput &&
                        pair.reference != kNone && pair.ShapesAgree();
  run_.captures[id].replaced = isolates && writable;
  if (judges_ && pair.reference == kNone) judge_.Skip(id);
  if (judges_ && pair.reference != kNone) JudgeField(pair, outcome);
  if (isolates) Isolate(pair, data, writable, outcome);
  if (judges_ && event.side == Side::kInput && pair.reference != kNone) {
    memory_.Retain(id);
    call.inputs.push_back(pair);
  } else {
    Release(pair);
  }
}

void LiveRun::JudgeField(const FieldPair& pair, LiveOutcome& outcome) {
  Progress unused;
  const Comparison comparison = Compare(pair, std::nullopt, unused);
  result_.comparison_of.push_back(
      pair.SameHash() ? kNone : static_cast<uint32_t>(result_.comparisons.size()));
  if (!pair.SameHash()) result_.comparisons.push_back(comparison);
  const size_t earlier_findings = judge_.findings.size();
  const FieldResult& field = judge_.Take(pair, comparison);
  const CallId call = pair.run_capture().call;
  if (field.ruling.standing == Standing::kUnjudged) {
    gaps_.Add({.kind = Gap::Kind::kUnjudgedField,
               .call = call,
               .capture = pair.run,
               .result = static_cast<uint32_t>(judge_.results.size() - 1),
               .position = call});
  }
  if (judge_.findings.size() == earlier_findings) return;
  outcome.stop = !settings_.keep_going;
  // Said at once, in case the program does not live to give the whole report.
  if (!said_.insert("finding " + run_.PathOf(call) + "\n" + pair.run_field().name).second) return;
  const std::string text =
      std::string("an error enters at ") + SideName(pair.run_capture().side) + " " +
      Printable(pair.run_field().name) + " of " +
      CallSelector{.path = run_.PathOf(call), .number = run_.calls[call].number}.Text();
  AppendFrame(outcome.notes, Note{.kind = Note::Kind::kLiveFinding, .message = text});
  if (!outcome.stop) outcome.report = text;
}

void LiveRun::Isolate(const FieldPair& pair, std::byte* data, bool writable, LiveOutcome& outcome) {
  outcome.replaced = writable && ReplaceWithReference(pair, data);
  run_.captures[pair.run].replaced = outcome.replaced;
  // The recorder reports a buffer that is read-only.
  const std::string subject = "output " + Quoted(pair.run_field().name) + " of " +
                              Quoted(run_.PathOf(pair.run_capture().call));
  if (outcome.replaced || !writable || !said_.insert(subject).second) return;
  const Note note{Note::Kind::kUnwritable, subject,
                  subject + " was not isolated: its type cannot hold the reference's values"};
  AppendFrame(outcome.notes, note);
  outcome.report += (outcome.report.empty() ? "" : "; ") + note.message;
}

void LiveRun::End(uint64_t call) {
  const auto ended = open_.extract(call);
  if (!ended) return;
  const OpenCall& open = ended.mapped();
  run_.calls[open.id].status = CallStatus::kEnded;
  for (const FieldPair& input : open.inputs) Release(input);
  if (joined_) joined_->Forget(open.id);
  const CallId partner = finder_.pairing().run.partner[open.id];
  if (partner == kNone || joined_) return;
  for (const CaptureId id : reference_.CapturesOf(partner)) {
    const FieldInfo& field = reference_.FieldOf(id);
    if (open.taken.contains(id) || field.terms.optional ||
        !settings_.filter.KeepsField(field.name)) {
      continue;
    }
    gaps_.Add({.kind = Gap::Kind::kMissingField,
               .in_reference = true,
               .call = partner,
               .capture = id,
               .position = open.id});
  }
}

// No rank can tell that the others have done the rest.
bool LiveRun::LeavesVerdictToRun(bool whole, LiveOutcome& outcome) {
  if (!judge_.findings.empty() || !whole ||
      (!has_left_fields_ && joined_->IsCovered(settings_.filter)))
    return false;
  AppendFrame(outcome.notes, Note{.kind = Note::Kind::kUnmatched, .subject = kSplitDifferently});
  const char* run_id = std::getenv(kRunIdVariable);
  if (run_id != nullptr && std::string_view(run_id).starts_with(kLaunchedByRun) &&
      run_.processes.front().origin.recording == 0)
    return true;
  outcome.report = "incomplete: " + LeftToDiff(settings_.against, run_.path);
  outcome.stop = true;
  return true;
}

void LiveRun::Close(bool whole, LiveOutcome& outcome) {
  if (settings_.jitter) outcome.report = "this jittered run was isolated, and not judged";
  if (!judges_) return;
  run_.Finish();
  reference_.Finish();
  if (joined_ && LeavesVerdictToRun(whole, outcome)) return;
  if (!whole && !joined_) finder_.ExcuseLaterCalls();
  if (reference_.processes.size() > 1) finder_.ExcuseAllCalls();
  CallPairing pairing = finder_.pairing();
  pairing.reference.partner.resize(reference_.calls.size(), kNone);
  pairing.reference.fate.resize(reference_.calls.size(), Fate::kOnlyAPrefix);
  if (joined_) {
    std::ranges::fill(pairing.reference.fate, Fate::kOnlyAPrefix);
    std::ranges::fill(pairing.run.fate, Fate::kOnlyAPrefix);
  }
  for (CallId id = 0; id < run_.calls.size(); ++id) {
    Fate& fate = pairing.run.fate[id];
    if (fate == Fate::kMissing && run_.CapturesOf(id).empty()) fate = Fate::kOnlyAPrefix;
  }
  if (whole && reference_.processes.size() > 1 && run_.captures.empty()) return;
  gaps_.AddRecordingFaults(pairing);
  gaps_.AddUnpairedCalls(pairing, false);
  result_.results = std::move(judge_.results);
  result_.findings = std::move(judge_.findings);
  result_.gaps = gaps_.Take();
  result_.Conclude();
  RequireSomethingCompared(result_);
  result_.notes = NotesOn(result_, pairing);
  outcome.report = "compared with " + Quoted(settings_.against) + "\n" +
                   DiffText(result_, Detail::kEveryFinding, Style::For(STDERR_FILENO));
  outcome.report.pop_back();
  outcome.stop = !Passes(result_.verdict);
  if (outcome.stop) {
    AppendFrame(outcome.notes, Note{.kind = Note::Kind::kLiveFinding,
                                    .message = std::string(VerdictName(result_.verdict))});
  }
}

}  // namespace stagescope
