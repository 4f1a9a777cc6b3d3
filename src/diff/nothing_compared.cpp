#include "diff/nothing_compared.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "diff/notices.hpp"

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

std::string WhyNothingPaired(const DiffResult& result) {
  const Trace& reference = *result.reference;
  const Trace& run = *result.run;
  for (const Trace* trace : {&reference, &run}) {
    if (!trace->captures().empty()) continue;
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
  for (const Trace* trace : {&run, &reference}) {
    const CallId unended = UnendedParent(*trace);
    if (unended == kNone) continue;
    return "in " + Quoted(trace->path) + ", " + trace->SelectorOf(unended).Text() +
           " never ended, so the stages after it count as inside it";
  }
  std::string text = NoNameInCommon("stage", reference.stages(), run.stages());
  const std::string fields = NoNameInCommon("field", reference.FieldNames(), run.FieldNames());
  text += (text.empty() || fields.empty() ? "" : "\n") + fields;
  if (!text.empty()) return text + "\n--suggest-map writes a mapping between the names";
  if (result.options.filter != FilterText{}) {
    return "the filters leave no field that both traces have";
  }
  return "no call of the run has a field in common with a call of the reference of the same rank, "
         "path and meta values. `stagescope show` lists each trace's calls";
}

}  // namespace

void RefuseEmptyComparison(const DiffResult& result) {
  if (result.options.may_share_nothing && !result.gaps.empty()) return;
  const auto says_why = [](const Gap& gap) {
    return gap.kind == Gap::Kind::kAmbiguousCall || gap.kind == Gap::Kind::kUnalignedCall ||
           gap.kind == Gap::Kind::kHalted;
  };
  if (std::ranges::any_of(result.gaps, says_why) &&
      (!result.run->captures().empty() || result.run->joined))
    return;
  for (const Trace* trace : {result.reference, result.run}) {
    const auto skipped = std::ranges::find(trace->skipped, true, &Skipped::may_hold_values);
    if (skipped == trace->skipped.end()) continue;
    throw Error("nothing to compare: in " + Quoted(trace->path) + ", " + Quoted(skipped->name) +
                " is skipped: " + skipped->reason);
  }
  if (std::ranges::any_of(result.results, [](const FieldResult& field) { return field.wanted; })) {
    const std::string sides = result.run->path.empty() ? "both sides"
                                                       : Quoted(result.reference->path) + " and " +
                                                             Quoted(result.run->path);
    throw Error("nothing to compare: no finite value was compared. Every cell of " + sides +
                " is NaN, Inf, fill or halo, or their fields are empty");
  }
  throw Error("nothing to compare: " + WhyNothingPaired(result));
}

}  // namespace stagescope
