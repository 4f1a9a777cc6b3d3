#include "diff/judge.hpp"

#include <algorithm>

#include "base/enum_words.hpp"
#include "base/reserve.hpp"
#include "verdict/constants.hpp"
#include "verdict/evidence.hpp"

namespace stagescope {
namespace {

Hash ContentsOf(const FieldPair& pair) {
  const std::array hashes = {pair.reference_summary().hash, pair.run_summary().hash};
  return HashBytes(hashes.data(), sizeof hashes);
}

}  // namespace

Witness WitnessOf(const DiffResult& diff, uint32_t result, const Comparison& comparison) {
  const FieldPair pair = diff.PairOf(result);
  const FieldResult& field = diff.results[result];
  const auto& [standing, reason, scale, limit, bad_share, bad_of_cell, steady_share] = field.ruling;
  return {WitnessKey(pair, std::nullopt),
          comparison.interior,
          comparison.halo,
          diff.PrecisionOf(pair).epsilon,
          scale,
          limit,
          bad_share,
          bad_of_cell,
          steady_share,
          field.has_noise,
          WordOf(standing),
          WordOf(reason)};
}

Judge::Judge(DiffResult& result)
    : diff_(result),
      results_(result.results),
      reference_(*result.reference),
      run_(*result.run),
      options_(result.options),
      history_hidden_(Filter(options_.filter).DropsAny() ||
                      run_.processes.front().filter.DropsAny() ||
                      reference_.processes.front().filter.DropsAny()),
      isolated_(run_.RecordedWith("isolate")),
      unordered_(reference_.structure != Structure::kStages ||
                 run_.structure != Structure::kStages),
      noise_(reference_, run_, options_.noise),
      scales_(reference_),
      lineage_(run_) {
  ReserveLarge(result_of_capture_, run_.captures().size());
}

void Judge::Ancestry::Merge(const Ancestry& other) {
  sources.Merge(other.sources);
  bad_origin = std::min(bad_origin, other.bad_origin);
  unjudged_origin = std::min(unjudged_origin, other.unjudged_origin);
}

void Judge::EnterCapture(CaptureId run) {
  result_of_capture_.resize(run + 1, kNone);
  if (const uint32_t rank = run_.RankOf(run_.CallOf(run)); rank != rank_) {
    rank_ = rank;
    calls_.clear();
    seen_ = {};
    latest_by_name_.clear();
    latest_outputs_.clear();
    trends_.clear();
    everything_so_far_ = {};
    loose_ = {};
  }
  if (loose_.mended_by != kNone && loose_.mended_by != run_.CallOf(run)) loose_ = {};
  // Forget the calls that have ended, now and then.
  constexpr CaptureId kSweepEvery = 1024;
  if (run % kSweepEvery != 0) return;
  const Capture& now = run_.captures()[run];
  std::erase_if(calls_, [&](const auto& entry) {
    const Call& call = run_.calls()[entry.first];
    if (!now.has_summary) return entry.first + kSweepEvery < now.call;
    return call.status != CallStatus::kOpen &&
           run_.EndNs(entry.first) < run_.DetailsOf(run).time_ns &&
           call.process == run_.calls()[now.call].process;
  });
}

void Judge::Skip(CaptureId run) {
  EnterCapture(run);
  lineage_.Add(run);
}

uint32_t Judge::ResultOf(CaptureId run) const {
  return run == kNone ? kNone : result_of_capture_[run];
}

Judge::Ancestry Judge::AncestryOf(uint32_t result) const {
  const FieldResult& field = results_[result];
  const FieldPair pair = PairOf(field);
  const Ruling& ruling = field.ruling;
  Ancestry ancestry;
  Sources& sources = ancestry.sources;
  sources.any = true;
  if (isolated_ && pair.run_capture().replaced) {
    sources.magnitude = pair.precision().epsilon > 0 ? ruling.scale : 0;
    sources.cells = pair.run_field().cells();
    if (sources.cells > 1) sources.least_magnitude = sources.magnitude;
    return ancestry;
  }
  sources.bad = IsBad(ruling.standing);
  sources.unjudged = ruling.standing == Standing::kUnjudged;
  sources.all_equal = field.error == 0 && !sources.bad && !sources.unjudged;
  if (sources.bad) ancestry.bad_origin = field.origin;
  if (sources.unjudged) ancestry.unjudged_origin = field.origin;
  if (const double epsilon = pair.precision().epsilon; epsilon > 0 && !sources.bad) {
    sources.magnitude = ruling.scale;
    sources.cells = pair.run_field().cells();
    if (sources.cells > 1) sources.least_magnitude = ruling.scale;
    sources.absolute_noise = field.error;
    sources.excess = field.excess;
    // The twins of a trace of noise felt an ulp from each stage, and what the code between adds.
    const bool was_felt =
        field.has_noise && (field.excess > 0 || pair.run_capture().side == Side::kInput);
    sources.unmeasured =
        !was_felt && field.error > kSubtraction * diff_.PrecisionOf(pair).epsilon * ruling.scale;
    if (!sources.unjudged && ruling.scale > 0 && field.error > 0) {
      sources.relative_noise = std::min(field.error / ruling.scale, 1.0);
    }
  }
  return ancestry;
}

// For values whose sources were not recorded: they may come from anything so far.
Judge::Ancestry Judge::Surroundings() const {
  Ancestry ancestry = everything_so_far_;
  ancestry.sources.any = false;
  ancestry.sources.absolute_noise = ancestry.sources.magnitude = ancestry.sources.least_magnitude =
      0;
  ancestry.sources.cells = 0;
  ancestry.sources.unmeasured = false;
  return ancestry;
}

bool Judge::IsAroundLooseError(CallId call) const {
  for (CallId inner = loose_.call; inner != kNone; inner = run_.calls()[inner].parent) {
    if (run_.calls()[inner].parent == call) return true;
  }
  return false;
}

Judge::Ancestry Judge::InputAncestry(const FieldPair& pair, CaptureId writer) const {
  Ancestry surroundings = Surroundings();
  if (loose_.call != kNone && loose_.call != pair.run_capture().call) {
    surroundings.Merge({.sources = {.bad = true}, .bad_origin = loose_.origin});
  }
  const uint32_t written = ResultOf(writer);
  if (written == kNone) return surroundings;
  Ancestry ancestry = AncestryOf(written);
  // Isolation leaves a wrong halo in place.
  if (options_.halos && IsBad(results_[written].ruling.standing)) {
    ancestry.Merge({.sources = {.bad = true}, .bad_origin = results_[written].origin});
  }
  // If one side still holds what was written, the other's change cannot be shared code passing an
  // error on.
  const FieldPair source = PairOf(results_[written]);
  const bool both_changed = source.reference_summary().hash != pair.reference_summary().hash &&
                            source.run_summary().hash != pair.run_summary().hash;
  if (both_changed || history_hidden_) ancestry.Merge(surroundings);
  return ancestry;
}

Judge::Ancestry Judge::OutputAncestry(const FieldPair& pair) const {
  for (CallId call = pair.run_capture().call; call != kNone; call = run_.calls()[call].parent) {
    const auto state = calls_.find(call);
    if (state != calls_.end() && state->second.ancestry.sources.any) return state->second.ancestry;
  }
  // With no inputs to go by, each field's first error is its own.
  Ancestry ancestry = Surroundings();
  ancestry.sources.bad = false;
  ancestry.bad_origin = kNone;
  if (const uint32_t name = lineage_.NameOf(pair.run);
      name < latest_by_name_.size() && latest_by_name_[name] != kNone) {
    ancestry.Merge(AncestryOf(latest_by_name_[name]));
    ancestry.sources.any = false;
  }
  return ancestry;
}

uint32_t& Judge::ResultWithContentsOf(const FieldPair& pair) {
  const Hash contents = ContentsOf(pair);
  return seen_.At(contents,
                  [&](uint32_t id) { return ContentsOf(PairOf(results_[id])) == contents; });
}

// The result of these very two arrays, if they have been judged before.
uint32_t Judge::FindTwin(const FieldPair& pair, const Comparison& comparison) {
  const uint32_t seen = ResultWithContentsOf(pair);
  if (seen == kNone) return kNone;
  const FieldResult& twin = results_[seen];
  const std::optional<Tolerance> tolerance = pair.ToleranceOr(options_.tolerance);
  if (tolerance && tolerance != PairOf(twin).ToleranceOr(options_.tolerance)) return kNone;
  const bool alike = twin.error == comparison.interior.max_abs &&
                     PairOf(twin).run_field().shape == pair.run_field().shape &&
                     PairOf(twin).ShapesAgree() == pair.ShapesAgree() &&
                     (comparison.interior.mismatches() == 0 || IsBad(twin.ruling.standing));
  return alike ? seen : kNone;
}

// A small part of a larger field can look far noisier than the whole did.
uint32_t Judge::FindCopySource(const FieldPair& pair, const Comparison& comparison,
                               const Ruling& ruling) const {
  const ErrorStats& stats = comparison.interior;
  const double usual =
      std::max(pair.precision().epsilon, everything_so_far_.sources.relative_noise);
  const bool is_input = pair.run_capture().side == Side::kInput;
  const bool doubtful = ruling.standing == Standing::kUnjudged ||
                        ruling.standing == Standing::kSuspect ||
                        ruling.reason == Reason::kBeyondNoise ||
                        (is_input && ruling.standing == Standing::kEquivalent &&
                         stats.max_abs > kFewRoundings * usual * ruling.scale);
  if (!doubtful || unordered_ || pair.ToleranceOr(options_.tolerance) ||
      comparison.basis != Comparison::Basis::kValues || pair.precision().epsilon == 0 ||
      ruling.reason == Reason::kIncrement) {
    return kNone;
  }
  const auto is_source = [&](uint32_t candidate) {
    if (candidate == kNone) return false;
    const FieldPair source = PairOf(results_[candidate]);
    return (is_input || source.run_capture().call == pair.run_capture().call) &&
           results_[candidate].ruling.standing == Standing::kEquivalent &&
           results_[candidate].error >= stats.max_abs && source.HasValues() &&
           HoldsWorstCellOf(ArrayPair::Of(source), ArrayPair::Of(pair));
  };
  // Of very many names, its own and those that were first seen beside it.
  constexpr size_t kBeside = 8;
  std::span<const uint32_t> latest = latest_by_name_;
  if (latest.size() > 4 * kWideCall) {
    const size_t own =
        std::clamp<size_t>(lineage_.NameOf(pair.run), kBeside, latest.size() - kBeside);
    latest = latest.subspan(own - kBeside, 2 * kBeside);
  }
  const auto found = std::ranges::find_if(latest, is_source);
  return found == latest.end() ? kNone : *found;
}

// Of a wide call, only the few that are most likely its sources. Fewer excuse less.
std::span<const Operand> Judge::InputsFor(CaptureId output, std::vector<Operand>& room) const {
  constexpr size_t kLatest = 4;
  const auto state = calls_.find(run_.CallOf(output));
  if (state == calls_.end() || run_.SideOf(output) == Side::kInput) return {};
  const std::span<const Operand> inputs = state->second.inputs;
  if (inputs.size() <= kWideCall) return inputs;
  const auto capture_of = [](const Operand& input) { return input.pair.run; };
  for (const CaptureId id :
       run_.CapturesLike(state->first, run_.FieldOf(output).name, run_.DetailsOf(output).address)) {
    const auto found = std::ranges::lower_bound(inputs, id, {}, capture_of);
    if (found != inputs.end() && found->pair.run == id) room.push_back(*found);
  }
  room.insert(room.end(), inputs.end() - kLatest, inputs.end());
  return room;
}

void Judge::RuleOn(const FieldPair& pair, const Comparison& comparison, const Sources& sources,
                   FieldResult& result) {
  const Capture& capture = pair.run_capture();
  const bool is_input = capture.side == Side::kInput;
  const auto state = is_input ? calls_.end() : calls_.find(capture.call);
  const Precision precision = diff_.PrecisionOf(pair);
  const Witness* witness = FindWitness(pair, options_.tolerance);
  if (witness != nullptr && witness->epsilon != precision.epsilon) witness = nullptr;
  if (witness != nullptr) {
    Standing standing = FromWord<Standing>(witness->standing).value_or(Standing::kUnjudged);
    // A filter may hide where the error entered.
    if (standing == Standing::kInherited && !sources.bad) standing = Standing::kSuspect;
    result.ruling = {standing,
                     FromWord<Reason>(witness->reason).value_or(Reason::kPlain),
                     witness->scale,
                     witness->limit,
                     witness->bad_share,
                     witness->bad_of_cell,
                     witness->steady_share};
    result.has_noise = witness->has_noise;
    // The arrays of a finding may have been kept, and then show its cells.
    if (!IsBad(standing) || !pair.HasValues()) return;
  }
  const bool differs = !options_.noise.empty() && result.error > 0 && pair.HasValues();
  const auto noise = differs ? noise_.NoiseOf(pair, precision) : std::nullopt;
  const auto spread = differs ? noise_.SpreadOf(pair) : std::nullopt;
  result.has_noise = result.has_noise || noise || spread;
  if (spread && spread->rms > 0)
    result.excess = static_cast<float>(comparison.interior.Rms() / spread->rms);
  Trend none;
  Trend& trend = noise ? trends_[KeyOf(pair.run)] : none;
  Comparison seen = comparison;
  if (!pair.HasValues() && seen.basis == Comparison::Basis::kValues)
    seen.basis = Comparison::Basis::kSummaries;
  std::vector<Operand> room;
  Outcome outcome = Rule({
      .pair = pair,
      .comparison = seen,
      .precision = precision,
      .tolerance = pair.ToleranceOr(options_.tolerance),
      .sources = sources,
      .siblings = state == calls_.end() || unordered_ ? Sources() : state->second.outputs,
      .inputs = comparison.identical() ? room : InputsFor(pair.run, room),
      .scale_elsewhere = [&] { return scales_.Of(pair.reference); },
      .noise = noise ? &*noise : nullptr,
      .spread = spread ? &*spread : nullptr,
      .trend = trend,
      .history_hidden = history_hidden_ && (is_input || !sources.any),
  });
  if (!outcome.bad_cells.empty()) {
    diff_.listed_cells[static_cast<uint32_t>(results_.size())] =
        std::make_shared<const decltype(outcome.bad_cells)>(std::move(outcome.bad_cells));
  }
  if (witness != nullptr) return;
  trend = outcome.trend;
  const uint32_t source = noise ? kNone : FindCopySource(pair, seen, outcome.ruling);
  result.ruling = source == kNone ? outcome.ruling : results_[source].ruling;
}

const FieldResult& Judge::Take(const FieldPair& pair, const Comparison& comparison, bool wanted) {
  EnterCapture(pair.run);
  const CaptureId writer = lineage_.Add(pair.run);
  const auto id = static_cast<uint32_t>(results_.size());
  const bool is_input = pair.run_capture().side == Side::kInput;
  FieldResult result{.reference = pair.reference,
                     .run = pair.run,
                     .error = comparison.interior.max_abs,
                     .wanted = wanted};
  Standing& standing = result.ruling.standing;
  Ancestry ancestry;
  const uint32_t twin = is_input && !comparison.identical() ? FindTwin(pair, comparison) : kNone;
  if (twin != kNone) {
    result.ruling = results_[twin].ruling;
    standing = std::min(standing, Standing::kInherited);
    result.origin = results_[twin].origin;
    result.excess = results_[twin].excess;
    // The twins could not isolate it either, unless they were isolated and this run was not.
    result.has_noise = results_[twin].has_noise && (isolated_ || result.excess > 0);
    result.escaped_isolation = isolated_ && PairOf(results_[twin]).run_capture().replaced &&
                               result.error > pair.precision().epsilon * result.ruling.scale;
  } else if (is_input && pair.run_field().terms.is_partial) {
    result.error = 0;  // It is a rank's own, and no stage made it.
  } else {
    ancestry = is_input ? InputAncestry(pair, writer) : OutputAncestry(pair);
    if (!is_input && IsAroundLooseError(pair.run_capture().call)) {
      ancestry.Merge(
          {.sources = {.any = true, .all_equal = false, .bad = true}, .bad_origin = loose_.origin});
    }
    RuleOn(pair, comparison, ancestry.sources, result);
    result.from_equal_inputs = !is_input && ancestry.sources.any && ancestry.sources.all_equal;
    if (standing == Standing::kInherited) result.origin = ancestry.bad_origin;
    if (standing == Standing::kUnjudged) result.origin = std::min(ancestry.unjudged_origin, id);
    if (standing > Standing::kInherited) result.origin = id;
    result.is_first_sight = !comparison.identical();
    if (result.is_first_sight) ResultWithContentsOf(pair) = id;
  }
  // An error in a field that is not wanted is reported where it first reaches one that is.
  if (wanted && standing == Standing::kInherited && !results_[result.origin].wanted &&
      IsUnreduced(result.origin, pair)) {
    results_[result.origin].wanted = true;
    AddFinding(result.origin, diff_.ComparisonOf(result.origin), {.any = true}, kNone);
  } else if (wanted && standing == Standing::kInherited && !results_[result.origin].wanted) {
    const Standing of_origin = results_[result.origin].ruling.standing;
    result.origin = first_heirs_.try_emplace(result.origin, id).first->second;
    if (result.origin == id) standing = of_origin;
  }
  const ErrorStats& halo = comparison.halo;
  result.halo_differs =
      halo.mismatches() > 0 ||
      (pair.ToleranceOr(options_.tolerance)
           ? halo.beyond_tolerance > 0
           : halo.max_abs > std::max(result.ruling.limit,
                                     UsualLimit(pair.precision().epsilon) * result.ruling.scale));
  if (result.halo_differs && !is_input) result.earlier_halo = FindEarlierHalo(pair);
  results_.push_back(result);
  result_of_capture_[pair.run] = id;
  if (wanted && standing > Standing::kInherited)
    AddFinding(id, comparison, ancestry.sources, writer);
  const bool is_needed =
      standing > Standing::kInherited || options_.all || pair.run_field().bytes() > kChunkBytes;
  if (is_needed && comparison.basis != Comparison::Basis::kSameHash)
    diff_.comparisons[id] = comparison;
  PassOn(id, comparison, writer);
  return results_.back();
}

// A partial sum is right until it spoils a global array, which shows that nothing summed it.
bool Judge::IsUnreduced(uint32_t origin, const FieldPair& heir) const {
  return PairOf(results_[origin]).run_field().terms.is_partial && !heir.run_capture().has_summary;
}

void Judge::AddFinding(uint32_t result, const Comparison& comparison, const Sources& sources,
                       CaptureId writer) {
  Finding finding{
      .result = result, .sources = sources, .writer = writer, .halo_writer = ResultOf(writer)};
  const FieldPair pair = PairOf(results_[result]);
  if (pair.HasValues() && pair.ShapesAgree()) {
    finding.cells = FindBadCells(ArrayPair::Of(pair), Region::kInterior, diff_.CriterionOf(result));
  }
  const auto state = calls_.find(pair.run_capture().call);
  if (pair.run_capture().side == Side::kOutput && state != calls_.end()) {
    TraceToHalo(finding, state->second);
  }
  if (const uint32_t origin = EarlierOriginOfHalo(finding); origin != kNone) {
    results_[result].ruling.standing = Standing::kInherited;
    results_[result].origin = origin;
    return;
  }
  finding.causes = Diagnose(finding, comparison);
  diff_.findings.push_back(std::move(finding));
}

std::vector<Cause> Judge::Diagnose(const Finding& finding, const Comparison& comparison) const {
  if (finding.error_follows_halo) return {{"boundary", ""}};
  const FieldResult& result = results_[finding.result];
  const FieldPair pair = PairOf(result);
  const double epsilon = pair.precision().epsilon;
  Symptoms symptoms{.pair = pair,
                    .comparison = comparison,
                    .cells = finding.cells,
                    .criterion = diff_.CriterionOf(finding.result),
                    .noise = epsilon == 0 ? 0
                                          : std::max(result.ruling.limit,
                                                     UsualLimit(epsilon) * result.ruling.scale)};
  // What the program went on with: under isolation, and once a live run has let go of its own
  // values, the reference's.
  const auto values = [&](const FieldPair& other) -> std::optional<ArrayView> {
    if (!other.ShapesAgree() || other.RunShape() != pair.RunShape() ||
        !other.reference_capture().has_values) {
      return std::nullopt;
    }
    if (other.HasValues() && !(isolated_ && other.run_capture().replaced)) {
      return ArrayPair::Of(other).run;
    }
    return ArrayView::Of(reference_, other.reference).WithUnitAxes(pair.RunShape());
  };
  const Capture& capture = pair.run_capture();
  const auto previous = latest_outputs_.find(KeyOf(pair.run));
  if (capture.side == Side::kOutput && previous != latest_outputs_.end()) {
    symptoms.previous = values(PairOf(results_[previous->second]));
  }
  std::vector<Operand> room;
  for (const Operand& input : InputsFor(pair.run, room)) {
    if (input.pair.run_field().name == pair.run_field().name) symptoms.before = values(input.pair);
  }
  for (const CaptureId id : run_.CapturesBeside(pair.run)) {
    const FieldInfo& field = run_.FieldOf(id);
    if (!IsFloating(field.type) && field.shape.size() == 1 && run_.SideOf(id) == capture.side)
      symptoms.keys.push_back(&field);
    symptoms.follows_floats |= IsFloating(field.type) && run_.SideOf(id) == Side::kInput &&
                               field.shape == pair.run_field().shape;
  }
  symptoms.is_narrowed = result.ruling.reason == Reason::kNarrowed;
  return FindCauses(symptoms);
}

void Judge::PassOn(uint32_t result, const Comparison& comparison, CaptureId writer) {
  const FieldResult& field = results_[result];
  const FieldPair pair = PairOf(field);
  const Capture& capture = pair.run_capture();
  Ancestry ancestry = AncestryOf(result);
  if (!comparison.halo.equal() && !(isolated_ && capture.replaced)) {
    ancestry.sources.all_equal = false;
    if (!field.halo_differs && field.ruling.scale > 0) {
      ancestry.sources.Merge({.relative_noise = comparison.halo.max_abs / field.ruling.scale,
                              .absolute_noise = comparison.halo.max_abs});
    }
  }
  const uint32_t name = lineage_.NameOf(pair.run);
  if (name >= latest_by_name_.size()) latest_by_name_.resize(name + 1, kNone);
  latest_by_name_[name] = result;
  // One field that is all cancellation must not excuse every unexplained input after it.
  Ancestry general = ancestry;
  if (field.ruling.reason == Reason::kCancellation || field.ruling.reason == Reason::kFlushed) {
    general.sources.relative_noise =
        std::min(general.sources.relative_noise, PeakLimit(pair.precision().epsilon));
  }
  const bool is_loose = isolated_ && capture.side == Side::kInput && ancestry.sources.bad;
  if (is_loose && loose_.call == kNone) loose_ = {ancestry.bad_origin, capture.call};
  if (capture.replaced && IsAroundLooseError(capture.call)) loose_.mended_by = capture.call;
  if (!unordered_ && !is_loose) everything_so_far_.Merge(general);
  if (capture.side == Side::kInput) {
    CallState& state = calls_[capture.call];
    state.ancestry.Merge(ancestry);
    state.inputs.push_back({pair, field.error, field.ruling.scale});
    if (field.halo_differs) state.halo_inputs.emplace_back(result, writer);
  } else {
    if (!ancestry.sources.bad && (field.error > 0 || !options_.noise.empty()))
      calls_[capture.call].outputs.Merge(ancestry.sources);
    latest_outputs_[KeyOf(pair.run)] = result;
  }
  if (is_loose) return;
  for (CallId call = run_.calls()[capture.call].parent; call != kNone;
       call = run_.calls()[call].parent) {
    calls_[call].ancestry.Merge(ancestry);
  }
}

}  // namespace stagescope
