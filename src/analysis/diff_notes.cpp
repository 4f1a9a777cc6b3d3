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
  if (std::ranges::any_of(run, [&](const std::string& name) { return known.contains(name); }))
    return {};
  std::string text = "the traces have no " + noun + " in common";
  for (size_t i = 0; i < std::min<size_t>(run.size(), 5); ++i) {
    text += "\n  the run has " + Quoted(run[i]) + "; in the reference, " +
            DescribeNearest(run[i], reference);
  }
  return text;
}

std::string WhyNothingPaired(const DiffResult& result) {
  const Trace& reference = *result.reference;
  const Trace& run = *result.run;
  for (const Trace* trace : {&reference, &run}) {
    if (!trace->captures.empty()) continue;
    const Process& process = trace->processes.front();
    std::string text = Quoted(trace->path) + " holds no fields";
    if (!process.whole()) return text + "; it is cut short: " + process.cut_reason;
    if (!process.notes.empty()) return text + ": " + Printable(process.notes.front().message);
    if (process.origin.level == Level::kTime)
      return text + ": record it with --level full, not time";
    return text + ": mark the inputs and outputs of its stages";
  }
  std::string text = NoNameInCommon("stage", reference.stages, run.stages);
  const std::string fields = NoNameInCommon("field", reference.FieldNames(), run.FieldNames());
  text += (text.empty() || fields.empty() ? "" : "\n") + fields;
  if (!text.empty()) return text + "\n--suggest-map writes a mapping between the names";
  if (result.options.filter != FilterText{})
    return "the filters leave no field that both traces have";
  return "no call of the run has a field in common with a call of the reference of the same rank, "
         "path and meta values. `stagescope show` lists each trace's calls";
}

// Counts the fields that something applies to, and names the first.
class Tally {
 public:
  void Add(const DiffResult& result, uint32_t field) {
    if (count_++ > 0) return;
    const CaptureId capture = result.results[field].run;
    const Trace& run = *result.run;
    first_ = std::string(SideName(run.captures[capture].side)) + " " +
             Printable(run.FieldOf(capture).name) + " of " +
             run.SelectorOf(run.captures[capture].call).Text();
  }

  void Report(const std::string& what, std::vector<std::string>& notes) const {
    if (count_ == 0) return;
    notes.push_back(what + ": " + first_ +
                    (count_ > 1 ? " and " + std::to_string(count_ - 1) + " more" : ""));
  }

 private:
  uint64_t count_ = 0;
  std::string first_;
};

}  // namespace

void RequireSomethingCompared(const DiffResult& result) {
  if (!result.findings.empty()) return;
  bool any_field = false;
  for (uint32_t field = 0; field < result.results.size(); ++field) {
    if (!result.results[field].wanted) continue;
    any_field = true;
    if (result.ComparisonOf(field).interior.compared > 0) return;
  }
  if (any_field) {
    throw Error("nothing to compare: no finite value was compared. Every cell of " +
                Quoted(result.reference->path) + " and " + Quoted(result.run->path) +
                " is NaN, Inf, fill or halo, or their fields are empty");
  }
  const auto is_ambiguous = [](const Gap& gap) { return gap.kind == Gap::Kind::kAmbiguousCall; };
  if (std::ranges::any_of(result.gaps, is_ambiguous) && !result.run->captures.empty()) return;
  throw Error("nothing to compare: " + WhyNothingPaired(result));
}

std::vector<std::string> NotesOn(const DiffResult& result, const CallPairing& pairing) {
  Tally halos;
  Tally only_bits;
  Tally no_values;
  Tally types;
  Tally cancelled;
  Tally amplified;
  Tally flipped;
  Tally flushed;
  Tally unmeasured;
  Tally unsteady;
  const bool same_command = SameCommand(*result.reference, *result.run) &&
                            !result.run->RecordedWith("jitter") &&
                            !result.reference->RecordedWith("jitter");
  for (uint32_t id = 0; id < result.results.size(); ++id) {
    const FieldResult& field = result.results[id];
    if (!field.wanted) continue;
    const FieldPair pair = result.PairOf(id);
    const Comparison comparison = result.ComparisonOf(id);
    const ErrorStats& stats = comparison.interior;
    const bool same_type = pair.reference_field().type == pair.run_field().type;
    const bool passed = field.ruling.standing <= Standing::kEquivalent;
    if (field.halo_differs) halos.Add(result, id);
    if (!same_type) types.Add(result, id);
    if (passed && same_type && stats.bits_differ && stats.equal()) only_bits.Add(result, id);
    if (passed && stats.compared == 0 && pair.run_field().cells() > 0) no_values.Add(result, id);
    if (field.ruling.reason == Reason::kCancellation) cancelled.Add(result, id);
    if (field.ruling.reason == Reason::kAmplified) amplified.Add(result, id);
    if (field.ruling.reason == Reason::kFlushed) flushed.Add(result, id);
    if (passed && field.ruling.reason == Reason::kBranchFlipped) flipped.Add(result, id);
    if (!result.options.noise.empty() && !field.has_spread) unmeasured.Add(result, id);
    if (passed && same_command && same_type && field.from_equal_inputs && field.error > 0)
      unsteady.Add(result, id);
  }
  std::vector<std::string> notes;
  halos.Report("the declared halo differs, which fails nothing by itself", notes);
  only_bits.Report("equal in value, but the bits differ (+0 and -0, NaN payloads or fill values)",
                   notes);
  no_values.Report("no finite value was compared", notes);
  types.Report("the element types differ, so the coarser one sets the precision", notes);
  cancelled.Report("cancellation explains an error that is large for the field itself", notes);
  amplified.Report("the stage amplifies noise, as the noise runs confirm", notes);
  flipped.Report("a branch flipped on noise, as it does in the noise runs", notes);
  flushed.Report("subnormal values are zero on one side, which counts as noise", notes);
  const auto failed = std::ranges::find(result.run->calls, CallStatus::kFailed, &Call::status);
  if (failed != result.run->calls.end()) {
    notes.push_back(
        "the outputs of calls that failed were not compared, starting with " +
        result.run->SelectorOf(static_cast<CallId>(failed - result.run->calls.begin())).Text());
  }
  unmeasured.Report("the noise runs lack a field, so the two traces alone judged it", notes);
  unsteady.Report(
      "not reproducible: the same command gave other bits from the same inputs, which counts as "
      "noise",
      notes);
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
  return notes;
}

}  // namespace stagescope
