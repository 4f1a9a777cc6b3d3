#include "verdict/ruling.hpp"

#include <algorithm>
#include <cmath>

#include "verdict/constants.hpp"
#include "verdict/evidence.hpp"

namespace stagescope {
namespace {

// Integers that follow from floating-point values may only show a branch that noise has flipped.
Ruling RuleOnIntegers(const Case& subject) {
  const ErrorStats& stats = subject.stats();
  const Sources& sources = subject.sources;
  const auto ruled = [&](Standing standing, Reason reason) {
    return Ruling{standing, reason, stats.reference_scale};
  };
  if (sources.unjudged) return ruled(Standing::kUnjudged, Reason::kCannotTell);
  const bool everywhere = stats.unequal == stats.compared && stats.compared >= kEnoughCells;
  uint64_t flips = 0;
  for (const Operand& input : subject.inputs) {
    if (!sources.bad && input.error > 0 && input.pair.HasValues())
      flips += CountFlippedComparisons(ArrayPair::Of(input.pair));
  }
  const Spread* spread = subject.spread;
  if (spread != nullptr && !everywhere && stats.unequal > 0 &&
      stats.max_abs <= kSubtraction * spread->max &&
      static_cast<double>(stats.unequal) <= kSubtraction * static_cast<double>(spread->unequal)) {
    // With equal inputs a wrong threshold would look the same.
    return ruled(sources.all_equal ? Standing::kUnjudged : Standing::kEquivalent,
                 Reason::kBranchFlipped);
  }
  // Two cells that change places in a sort make one flip.
  if (flips > 0 && !everywhere && stats.unequal <= 2 * flips)
    return ruled(Standing::kUnjudged, Reason::kBranchFlipped);
  return ruled(sources.all_equal ? Standing::kWrong : Standing::kSuspect, Reason::kIntegers);
}

Ruling RuleOnSummaries(const Case& subject) {
  const FieldPair& pair = subject.pair;
  const Sources& sources = subject.sources;
  const double error = subject.stats().max_abs;
  const double epsilon = subject.precision.epsilon;
  Ruling ruling{Standing::kUnjudged, Reason::kSummariesOnly, subject.stats().reference_scale};
  if (subject.tolerance || sources.unjudged) return ruling;
  if (epsilon == 0) {
    const bool differ = error > 0 || (pair.HashesCompare() && pair.DeclaredHalo().empty() &&
                                      pair.reference_field().fill == pair.run_field().fill);
    return differ ? RuleOnIntegers(subject) : ruling;
  }
  const double scale = std::max(ruling.scale, subject.scale_elsewhere());
  const double noise = std::max(epsilon, sources.relative_noise);
  ruling.limit = std::max(
      {std::sqrt(noise) * scale, subject.precision.min_normal,
       kManyRoundings * std::max(sources.absolute_noise,
                                 subject.precision.arithmetic_epsilon() * sources.magnitude)});
  if (subject.history_hidden || scale == 0 || error <= ruling.limit) return ruling;
  return {Standing::kSuspect, Reason::kBeyondRounding, ruling.scale, ruling.limit};
}

std::optional<Reason> ExactFault(const Case& subject) {
  const ErrorStats& stats = subject.stats();
  if (subject.comparison.basis == Comparison::Basis::kUnequalShapes) return Reason::kShape;
  if (stats.non_finite_mismatches > 0) return Reason::kNonFinite;
  if (stats.fill_mismatches > 0) return Reason::kFill;
  if (stats.beyond_tolerance > 0) return Reason::kTolerance;
  return std::nullopt;
}

// Indices and counts are exact, so a type that merges them has lost more than rounding.
bool IsNarrowed(const Case& subject) {
  const FieldPair& pair = subject.pair;
  const ErrorStats& stats = subject.stats();
  if (Traits(pair.run_field().type).epsilon <= Traits(pair.reference_field().type).epsilon ||
      stats.max_rel > subject.precision.epsilon) {
    return false;
  }
  const double range = SampleOf(ArrayPair::Of(pair), stats.reference_scale).exact_range;
  return range > 0 && stats.max_abs * static_cast<double>(stats.unequal) > range &&
         stats.max_abs > kRival * range;
}

Outcome RuleOnValues(const Case& subject) {
  const ErrorStats& stats = subject.stats();
  const Sources& sources = subject.sources;
  const bool is_floating = subject.precision.epsilon > 0;
  const auto& [a, b] = std::tie(subject.pair.reference_field(), subject.pair.run_field());
  const bool has_few_digits =
      IsFloat8(a.type) || IsFloat8(b.type) || !a.digits.empty() || !b.digits.empty();
  if (has_few_digits && !sources.bad) return RuleOnDigits(subject);
  if (is_floating && IsNarrowed(subject))
    return {{Standing::kWrong, Reason::kNarrowed, stats.reference_scale}};
  if (is_floating && sources.bad) {
    const double noise = std::max(subject.precision.epsilon, sources.relative_noise);
    const double limit = std::min(kFewRoundings * noise, std::sqrt(noise)) *
                         std::max(stats.reference_scale, subject.precision.min_normal);
    return {{stats.max_abs > limit ? Standing::kInherited : Standing::kEquivalent,
             Reason::kBeyondRounding, stats.reference_scale, limit},
            subject.trend};
  }
  if (subject.noise != nullptr) {
    const Outcome outcome = RuleOnNoise(subject);
    if (!IsBad(outcome.ruling.standing) || !(sources.unmeasured || sources.unjudged))
      return outcome;
  }
  return {is_floating ? RuleOnTwoTraces(subject) : RuleOnIntegers(subject), subject.trend};
}

Outcome RuleAlone(const Case& subject) {
  const Comparison& comparison = subject.comparison;
  const ErrorStats& stats = subject.stats();
  const double scale = stats.reference_scale;
  const double noise = std::max(subject.precision.epsilon, subject.sources.relative_noise);
  const double limit = subject.precision.epsilon == 0
                           ? 0
                           : PeakLimit(noise) * std::max(scale, subject.precision.min_normal);
  const auto ruled = [&](Standing standing, Reason reason = Reason::kPlain) {
    return Outcome{{standing, reason, scale, limit}, subject.trend};
  };
  if (comparison.identical()) return ruled(Standing::kIdentical);
  if (const auto fault = ExactFault(subject)) return ruled(Standing::kWrong, *fault);
  if (comparison.basis == Comparison::Basis::kSummaries)
    return {RuleOnSummaries(subject), subject.trend};
  if (stats.compared == 0 && !comparison.halo.equal() &&
      ArrayPair::Of(subject.pair).Interior().run.cells() == 0) {
    return ruled(Standing::kUnjudged, Reason::kNoInterior);
  }
  return subject.tolerance || stats.equal() ? ruled(Standing::kEquivalent) : RuleOnValues(subject);
}

}  // namespace

void Sources::Merge(const Sources& other) {
  any = any || other.any;
  all_equal = all_equal && other.all_equal;
  bad = bad || other.bad;
  unjudged = unjudged || other.unjudged;
  relative_noise = std::max(relative_noise, other.relative_noise);
  absolute_noise = std::max(absolute_noise, other.absolute_noise);
  magnitude = std::max(magnitude, other.magnitude);
  if (other.least_magnitude > 0 &&
      (least_magnitude == 0 || other.least_magnitude < least_magnitude)) {
    least_magnitude = other.least_magnitude;
  }
  cells = std::max(cells, other.cells);
  excess = std::max(excess, other.excess);
  unmeasured = unmeasured || other.unmeasured;
}

const Operand* Case::Updated() const {
  const FieldInfo& field = pair.run_field();
  const uint64_t address = pair.run_trace->DetailsOf(pair.run).address;
  const auto found = std::ranges::find_if(inputs, [&](const Operand& input) {
    const FieldPair& other = input.pair;
    return (other.run_field().name == field.name ||
            (address != 0 && other.run_trace->DetailsOf(other.run).address == address)) &&
           other.HasValues() && other.ShapesAgree() && other.RunShape() == pair.RunShape() &&
           other.reference_field().type == pair.reference_field().type;
  });
  return found == inputs.end() || !pair.reference_field().terms.convention.empty() ? nullptr
                                                                                   : &*found;
}

Outcome Rule(const Case& subject) {
  Outcome outcome = RuleAlone(subject);
  if (subject.sources.bad && outcome.ruling.standing > Standing::kEquivalent)
    outcome.ruling.standing = Standing::kInherited;
  return outcome;
}

}  // namespace stagescope
