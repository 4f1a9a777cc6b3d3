#include "analysis/diff_notes.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

// Says which of the run's names the reference lacks, or nothing if they share one.
std::string NoNameInCommon(const std::string& noun, const std::vector<std::string>& reference,
                           const std::vector<std::string>& run) {
  const std::set<std::string> known(reference.begin(), reference.end());
  if (std::ranges::any_of(run, [&](const std::string& name) { return known.contains(name); })) {
    return {};
  }
  std::string text = "the traces have no " + noun + " in common";
  for (size_t i = 0; i < std::min<size_t>(run.size(), 5); ++i) {
    text += "\n  the run has " + Quoted(run[i]) + "; in the reference, " +
            DescribeNearest(run[i], reference);
  }
  return text;
}

// A forgotten end changes the paths of all later stages. Empty if there is none.
std::string UnendedCall(const DiffResult& result) {
  for (const Trace* trace : {result.run, result.reference}) {
    for (const Call& call : trace->calls) {
      if (call.parent == kNone || trace->calls[call.parent].status != CallStatus::kOpen ||
          trace->ProcessOf(call.parent).ending != Ending::kFinished) {
        continue;
      }
      return "in the " + std::string(trace == result.run ? "run, " : "reference, ") +
             trace->SelectorOf(call.parent).Text() +
             " never ended, so the stages after it count as inside it";
    }
  }
  return {};
}

std::string WhyNothingPaired(const DiffResult& result) {
  const Trace& reference = *result.reference;
  const Trace& run = *result.run;
  for (const Trace* trace : {&reference, &run}) {
    if (!trace->captures.empty()) continue;
    const Process& process = trace->processes.front();
    std::string text = Quoted(trace->path) + " holds no fields";
    const auto unseen = std::ranges::find(process.notes, Note::Kind::kUnseen, &Note::kind);
    if (trace->joined && unseen != process.notes.end())
      return Quoted(trace->path) + ": " + Printable(unseen->Headline());
    if (trace->joined && process.ending == Ending::kStopped)
      return Quoted(trace->path) + " was stopped before any array had all its pieces";
    if (!process.whole()) return text + "; it is cut short: " + process.cut_reason;
    if (!process.notes.empty()) return text + ": " + Printable(process.notes.front().Headline());
    if (process.origin.level == Level::kTime) {
      return text + ": record it with --level full, not time";
    }
    return text + ": mark the inputs and outputs of its stages";
  }
  if (std::string unended = UnendedCall(result); !unended.empty()) return unended;
  std::string text = NoNameInCommon("stage", reference.stages, run.stages);
  const std::string fields = NoNameInCommon("field", reference.FieldNames(), run.FieldNames());
  text += (text.empty() || fields.empty() ? "" : "\n") + fields;
  if (!text.empty()) return text + "\n--suggest-map writes a mapping between the names";
  if (result.options.filter != FilterText{}) {
    return "the filters leave no field that both traces have";
  }
  return "no call of the run has a field in common with a call of the reference of the same rank, "
         "path and meta values. `stagescope show` lists each trace's calls";
}

using Notes = std::vector<std::string>;

constexpr size_t kMostNames = 5;

// Says `what` of the fields for which `holds(field, its number)` is true, naming the first.
template <class Holds>
void NoteFields(const DiffResult& result, const std::string& what, Notes& notes, Holds holds) {
  uint64_t count = 0;
  for (uint32_t id = 0; id < result.results.size(); ++id) {
    if (!result.results[id].wanted || !holds(result.results[id], id) || count++ > 0) continue;
    const FieldPair pair = result.PairOf(id);
    notes.push_back(what + ": " + SideName(pair.run_capture().side) + " " +
                    Printable(pair.run_field().name) + " of " +
                    result.run->SelectorOf(pair.run_capture().call).Text());
  }
  if (count > 1) notes.back() += " and " + std::to_string(count - 1) + " more";
}

bool Passed(const FieldResult& field) { return field.ruling.standing <= Standing::kEquivalent; }

void NoteDifferences(const DiffResult& result, Notes& notes) {
  const auto same_type = [&](uint32_t id) {
    return result.PairOf(id).reference_field().type == result.PairOf(id).run_field().type;
  };
  NoteFields(result, "the declared halo differs, which fails nothing without --halos", notes,
             [](const FieldResult& field, uint32_t) { return field.halo_differs; });
  NoteFields(result, "equal in value, but the bits differ (+0 and -0, NaN payloads or fill values)",
             notes, [&](const FieldResult& field, uint32_t id) {
               return field.ruling.standing == Standing::kEquivalent && field.error == 0 &&
                      same_type(id) && result.ComparisonOf(id).interior.bits_differ;
             });
  NoteFields(result, "no finite value was compared", notes,
             [&](const FieldResult& field, uint32_t id) {
               return Passed(field) && field.ruling.scale == 0 &&
                      result.PairOf(id).run_field().cells() > 0 &&
                      result.ComparisonOf(id).interior.compared == 0;
             });
  NoteFields(result, "the element types differ, so the coarser one sets the precision", notes,
             [&](const FieldResult&, uint32_t id) { return !same_type(id); });
  for (const auto& [reason, what] :
       {std::pair{Reason::kCancellation,
                  "cancellation explains an error that is large for the field itself"},
        {Reason::kAmplified, "the stage amplifies noise, as the noise runs confirm"},
        {Reason::kNearMiss,
         "a near miss, beyond the measured noise but not beyond what a stage may lose to rounding"},
        {Reason::kBranchFlipped, "a branch flipped on noise, as it does in the noise runs"},
        {Reason::kBorrowedScale, "the reference is all zero, so the scale comes from the inputs"},
        {Reason::kFlushed, "subnormal values are zero on one side, which counts as noise"}}) {
    NoteFields(result, what, notes, [wanted = reason](const FieldResult& field, uint32_t) {
      return Passed(field) && field.ruling.reason == wanted;
    });
  }
  if (!SameCommand(*result.reference, *result.run) || result.run->RecordedWith("jitter") ||
      result.reference->RecordedWith("jitter")) {
    return;
  }
  NoteFields(result,
             "not reproducible: the same command gave other bits from the same inputs, which "
             "counts as noise",
             notes, [&](const FieldResult& field, uint32_t id) {
               return Passed(field) && field.from_equal_inputs && field.error > 0 && same_type(id);
             });
}

// Where isolation or the noise runs did less than the user may think.
void NoteWeakSpots(const DiffResult& result, Notes& notes) {
  NoteFields(result,
             "isolation did not reach an input, because the output that was marked is a copy of it",
             notes, [](const FieldResult& field, uint32_t) { return field.escaped_isolation; });
  NoteFields(result, "the noise runs lack a field, so the two traces alone judged it", notes,
             [&](const FieldResult& field, uint32_t) {
               return !result.options.noise.empty() && !field.has_spread;
             });
  std::set<std::string> unwritable;
  for (const Process& process : result.run->processes) {
    for (const Note& note : process.notes) {
      if (note.kind == Note::Kind::kUnwritable && unwritable.insert(note.subject).second) {
        notes.push_back(Printable(note.message));
      }
    }
  }
  const auto is_free = [](const Trace* twin) {
    return twin->RecordedWith("jitter") && !twin->RecordedWith("isolate");
  };
  if (result.run->RecordedWith("isolate") && std::ranges::any_of(result.options.noise, is_free)) {
    notes.emplace_back(
        "the run was isolated and a noise run was not, so its growing spread may hide errors");
  }
}

void NoteMissingCalls(const DiffResult& result, Notes& notes) {
  const auto is_missing = [](const Gap& gap) { return gap.kind == Gap::Kind::kMissingCall; };
  if (std::ranges::none_of(result.gaps, is_missing)) return;
  const auto is_bare = [&](const Gap& gap) {
    const Trace& trace = gap.in_reference ? *result.reference : *result.run;
    return is_missing(gap) && trace.CapturesOf(gap.call).empty() &&
           std::ranges::count(trace.calls, gap.call, &Call::parent) == 0;
  };
  if (std::string unended = UnendedCall(result); !unended.empty()) {
    notes.push_back(std::move(unended));
  } else if (std::ranges::all_of(result.gaps, is_bare)) {
    notes.emplace_back("the calls that only one side has hold no fields; --common leaves them out");
  }
}

void NoteUncommonFields(const DiffResult& result, Notes& notes) {
  for (const Side side : {Side::kOutput, Side::kInput}) {
    uint64_t count = 0;
    std::set<std::string> names;
    for (const auto& [trace, capture] : result.uncommon) {
      if (trace->captures[capture].side != side) continue;
      ++count;
      if (names.size() < kMostNames) names.insert(Printable(trace->FieldOf(capture).name));
    }
    if (count == 0) continue;
    const bool none_compared = std::ranges::none_of(result.results, [&](const FieldResult& field) {
      return result.run->captures[field.run].side == side;
    });
    notes.push_back("--common left out " + std::to_string(count) + " " + SideName(side) +
                    (count == 1 ? "" : "s") + " with no partner, such as " +
                    Join({names.begin(), names.end()}, ", ") +
                    (none_compared ? std::string("; no ") + SideName(side) + " was compared" : ""));
  }
}

void NoteNeedOfMapping(const DiffResult& result, Notes& notes) {
  const auto has_own_names = [&](bool in_reference) {
    return std::ranges::any_of(result.gaps, [&](const Gap& gap) {
      const Trace& trace = in_reference ? *result.reference : *result.run;
      const Trace& other = in_reference ? *result.run : *result.reference;
      return gap.in_reference == in_reference &&
             (gap.kind == Gap::Kind::kMissingField ||
              (gap.kind == Gap::Kind::kMissingCall &&
               std::ranges::count(other.stages, trace.PathOf(gap.call)) == 0));
    });
  };
  const auto is_reshaped = [&](const Finding& finding) {
    const FieldPair pair = result.PairOf(finding.result);
    return !pair.ShapesAgree() && pair.reference_field().cells() == pair.run_field().cells();
  };
  if (result.run->path.empty()) return;
  if (std::ranges::any_of(result.findings, is_reshaped) ||
      (has_own_names(true) && has_own_names(false))) {
    notes.emplace_back(
        "if names or shapes are meant to differ, `diff --suggest-map` writes a mapping");
  }
}

void NoteCalls(const DiffResult& result, const CallPairing& pairing, Notes& notes) {
  const auto failed = std::ranges::find(result.run->calls, CallStatus::kFailed, &Call::status);
  if (failed != result.run->calls.end()) {
    notes.push_back(
        "the outputs of calls that failed were not compared, starting with " +
        result.run->SelectorOf(static_cast<CallId>(failed - result.run->calls.begin())).Text());
  }
  for (const auto& [path, call] : pairing.paired_despite_meta) {
    const CallId partner = pairing.reference.partner[call];
    if (partner == kNone) continue;
    notes.push_back("the calls of " + Quoted(path) +
                    " pair in order, though their meta values differ: the reference has " +
                    DescribeMeta(result.reference->MetaOf(call)) + " and the run " +
                    DescribeMeta(result.run->MetaOf(partner)));
  }
  for (const auto& [calls, name] :
       {std::pair{&pairing.reference, "reference"}, {&pairing.run, "run"}}) {
    const auto say = [&](Fate fate, const char* why) {
      if (const auto count = std::ranges::count(calls->fate, fate); count > 0) {
        notes.push_back(std::to_string(count) + (count == 1 ? " call of the " : " calls of the ") +
                        name + why);
      }
    };
    say(Fate::kLeftOut, " left out by a filter or --stop-after");
    if (result.options.common_only) say(Fate::kMissing, " with no partner left out by --common");
  }
}

}  // namespace

void RequireSomethingCompared(const DiffResult& result) {
  if (!result.findings.empty()) return;
  bool any_field = false;
  for (uint32_t field = 0; field < result.results.size(); ++field) {
    if (!result.results[field].wanted) continue;
    any_field = true;
    if (result.ComparisonOf(field).interior.compared > 0) return;
  }
  for (const Trace* trace : {result.reference, result.run}) {
    const auto skipped = std::ranges::find(trace->skipped, true, &Skipped::may_hold_values);
    if (skipped == trace->skipped.end()) continue;
    throw Error("nothing to compare: in " + Quoted(trace->path) + ", " + Quoted(skipped->name) +
                " is skipped: " + skipped->reason);
  }
  if (any_field) {
    const std::string sides = result.run->path.empty() ? "both sides"
                                                       : Quoted(result.reference->path) + " and " +
                                                             Quoted(result.run->path);
    throw Error("nothing to compare: no finite value was compared. Every cell of " + sides +
                " is NaN, Inf, fill or halo, or their fields are empty");
  }
  const auto is_ambiguous = [](const Gap& gap) { return gap.kind == Gap::Kind::kAmbiguousCall; };
  if (std::ranges::any_of(result.gaps, is_ambiguous) && !result.run->captures.empty()) return;
  throw Error("nothing to compare: " + WhyNothingPaired(result));
}

std::vector<std::string> NotesOn(const DiffResult& result, const CallPairing& pairing) {
  Notes notes;
  NoteWeakSpots(result, notes);
  NoteDifferences(result, notes);
  NoteMissingCalls(result, notes);
  NoteUncommonFields(result, notes);
  NoteNeedOfMapping(result, notes);
  NoteCalls(result, pairing, notes);
  for (const Trace* trace : {result.reference, result.run}) {
    std::vector<std::string> names;
    for (const Skipped& skipped : trace->skipped) {
      if (!skipped.may_hold_values) names.push_back(Printable(skipped.name));
    }
    if (!names.empty()) {
      notes.push_back("skipped in " + Quoted(trace->path) +
                      ", as holding no arrays of their own: " + Join(names, ", "));
    }
  }
  return notes;
}

}  // namespace stagescope
