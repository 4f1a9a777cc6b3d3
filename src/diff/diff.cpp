#include "diff/diff.hpp"

#include <algorithm>

#include <malloc.h>
#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/float_environment.hpp"
#include "base/reserve.hpp"
#include "diff/comparisons.hpp"
#include "diff/depth.hpp"
#include "diff/judge.hpp"
#include "diff/noise_trace.hpp"
#include "diff/nothing_compared.hpp"
#include "diff/notices.hpp"
#include "diff/partners.hpp"
#include "diff/seams.hpp"
#include "match/joined_fields.hpp"
#include "match/reconcile.hpp"
#include "match/value_pairing.hpp"

namespace stagescope {
namespace {

constexpr size_t kManyCaptures = 100'000;

void RequireFiltersMatch(const DiffResult& result) {
  std::vector<std::string> stages;
  std::vector<std::string> fields;
  for (const Trace* trace : {result.reference, result.run}) {
    std::ranges::copy(trace->stages(), std::back_inserter(stages));
    // A filter may leave out the fields that could not be read or joined.
    std::ranges::move((trace->joined ? trace->joined->source() : *trace).FieldNames(),
                      std::back_inserter(fields));
    for (const Skipped& skipped : trace->skipped) fields.push_back(skipped.name);
  }
  const auto misses = Filter(result.options.filter).Misses(stages, fields);
  if (!misses.empty()) throw Error(misses.front().message);
}

Verdict VerdictOf(const Ruling& ruling) {
  // An exact fact proves that something is wrong, wherever the error came in.
  const bool exact = ruling.reason == Reason::kShape || ruling.reason == Reason::kNonFinite ||
                     ruling.reason == Reason::kFill || ruling.reason == Reason::kTolerance ||
                     ruling.reason == Reason::kNarrowed;
  constexpr std::array kVerdicts = {Verdict::kIdentical, Verdict::kEquivalent, Verdict::kIncomplete,
                                    Verdict::kSuspect,   Verdict::kSuspect,    Verdict::kWrong};
  return IsBad(ruling.standing) && exact ? Verdict::kWrong : EntryFor(kVerdicts, ruling.standing);
}

// Ranks have no common clock, so their findings interleave by how far each rank had come.
void OrderFindings(DiffResult& result) {
  const Trace& run = *result.run;
  const auto rank_of = [&](const Capture& capture) { return run.RankOf(capture.call); };
  std::ranges::stable_sort(result.findings, {}, [&](const Finding& finding) {
    const auto own = run.captures().begin() + result.results[finding.result].run;
    return own - std::ranges::lower_bound(run.captures(), rank_of(*own), {}, rank_of);
  });
  for (size_t i = 0; i < result.findings.size(); ++i)
    result.finding_of[result.findings[i].result] = i;
}

void JudgeAll(DiffResult& result, Progress& progress) {
  const Trace& run = *result.run;
  const Filter filter(result.options.filter);
  RequireFiltersMatch(result);
  Ledger ledger(result.reference, run, filter);
  for (const Gap& gap : result.options.gaps) ledger.Add(gap);
  const std::vector<CaptureId> partners = FindPartners(result, ledger);
  // Pairing took many times the memory of its result, which the allocator would keep.
  if (partners.size() > kManyCaptures) malloc_trim(0);
  Comparisons comparisons(result, partners, progress);
  Judge judge(result);
  FieldSurvey survey(result);
  ReserveLarge(result.results, partners.size());
  for (CaptureId id = 0; id < partners.size(); ++id) {
    if (partners[id] == kNone) {
      judge.Skip(id);
      continue;
    }
    const FieldPair pair{result.reference, &run, partners[id], id};
    const Comparison comparison = comparisons.Of(id);
    const auto number = static_cast<uint32_t>(result.results.size());
    const FieldResult& field =
        judge.Take(pair, comparison,
                   filter.KeepsField(pair.run_field().name) && !pair.run_field().terms.is_partial);
    if (!field.wanted) continue;
    const CallId call = pair.run_capture().call;
    ledger.JudgeField(pair.reference, id, VerdictOf(field.ruling));
    if (field.ruling.standing == Standing::kUnjudged) {
      ledger.Add({.kind = Gap::Kind::kUnjudgedField,
                  .call = call,
                  .capture = id,
                  .result = number,
                  .position = call});
    }
    survey.Take(number, comparison);
    if (field.ruling.standing == Standing::kInherited && result.options.all && pair.HasValues() &&
        pair.ShapesAgree()) {
      result.inherited_cells[number] =
          FindBadCells(ArrayPair::Of(pair), Region::kInterior, result.CriterionOf(number));
    }
  }
  for (Finding& finding : result.findings) {
    if (run.joined)
      ExplainSeams(result.PairOf(finding.result), result.CriterionOf(finding.result), finding);
  }
  for (const Finding& finding : result.findings) {
    const FieldResult& field = result.results[finding.result];
    if (run.FieldOf(field.run).terms.is_partial)
      ledger.JudgeField(field.reference, field.run, VerdictOf(field.ruling));
  }
  OrderFindings(result);
  // Whoever names fields may want only inputs.
  static_cast<Account&>(result) = std::move(ledger).Close(!filter.DropsFields());
  if (!survey.has_compared() && result.findings.empty()) RefuseEmptyComparison(result);
  survey.Finish();
}

}  // namespace

DiffResult Diff(const Trace& reference, const Trace& run, const DiffOptions& options,
                Progress& progress) {
  const DefaultFloatEnvironment environment;
  DiffResult result{.options = options};
  if (std::optional<Trace> stored = OpenNoiseOf(reference)) {
    result.derived.push_back(std::make_shared<const Trace>(std::move(*stored)));
    result.options.noise.push_back(result.derived.back().get());
  }
  result.options.precision = PrecisionToJudgeIn(options.precision, result.options.noise);
  if (options.mapping.path.empty() && !run.RecordedWith("against") &&
      MayNeedPairing(reference, run)) {
    const ValuePairing pairing = PairByValues(reference, run);
    result.options.mapping = pairing.AsMapping("", "`diff --suggest-map` prints it");
  }
  const Reconciled traces = Reconcile(reference, run, result.options.noise, result.options.mapping,
                                      Filter(options.filter), options.halos);
  result.reference = traces.reference.get();
  result.run = traces.run.get();
  result.derived.insert(result.derived.end(), {traces.reference, traces.run});
  result.derived.insert(result.derived.end(), traces.noise.begin(), traces.noise.end());
  std::ranges::transform(traces.noise, result.options.noise.begin(),
                         [](const auto& twin) { return twin.get(); });
  JudgeAll(result, progress);
  if (options.depth) {
    result.depth = MeasureDepth(result);
    // Those of an isolated run were made from the reference's values.
    if (!run.RecordedWith("isolate")) MeasureLogits(result);
  }
  result.coverage.left_out = std::max(result.coverage.left_out, traces.outputs_left_out);
  result.notices.insert(result.notices.end(), traces.notices.begin(), traces.notices.end());
  return result;
}

}  // namespace stagescope
