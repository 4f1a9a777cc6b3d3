// The rule for a field whose cells have measured noise.
#include <algorithm>
#include <cmath>

#include "verdict/constants.hpp"
#include "verdict/evidence.hpp"
#include "verdict/ruling.hpp"

namespace stagescope {
namespace {

// `score` times what noise allows, in the cells of `excess.outliers[level]`.
Outcome FindingOn(const Case& subject, const Excess& excess, Reason reason, double score,
                  size_t level) {
  const ErrorStats& stats = subject.stats();
  const Precision& precision = subject.precision;
  // Rounding inside the stage was not measured; or one factor was rounded to a storage type.
  const bool is_doubt =
      precision.epsilon > 0 &&
      (((!excess.was_rounded || subject.noise->growth > 1) &&
        stats.max_abs < std::sqrt(precision.arithmetic_epsilon()) * stats.reference_scale) ||
       (reason == Reason::kBiased && precision.is_storage() && score < kSubtraction));
  const double limit = stats.max_abs / std::min(score, 0x1p100);
  const auto& [count, least, of_cell, listed] = excess.outliers[level];
  Outcome outcome{
      {is_doubt ? Standing::kSuspect : Standing::kWrong,
       precision.epsilon == 0 ? Reason::kIntegers : reason, stats.reference_scale, limit,
       static_cast<float>(count > 0 ? kOneWay * least / limit : 0),
       static_cast<float>(count > 0 && std::isfinite(of_cell) ? kOneWay * of_cell : 0)}};
  if (count > 0 && count == listed.size()) outcome.bad_cells = listed;
  std::ranges::sort(outcome.bad_cells);
  return outcome;
}

// So much noise that an error of its size is no longer told from a bug: in the cells, or in a flip
// that moves them all, or in a factor that they share.
bool IsSwamped(const Case& subject, const ArrayPair& arrays, const Excess& excess) {
  const ErrorStats& stats = subject.stats();
  const Precision& precision = subject.precision;
  const auto is_common = [&](uint64_t cells) {
    return static_cast<double>(cells) > kRival * static_cast<double>(stats.compared);
  };
  if (precision.epsilon == 0) return stats.compared >= kEnoughCells && is_common(excess.lost);
  const double large = std::sqrt(precision.epsilon) * excess.largest_moved;
  if (stats.max_abs <= large) return false;
  if (stats.compared < kEnoughCells) return excess.largest_lost > kRival * stats.reference_scale;
  if (is_common(excess.lost) && excess.largest_lost > large) return true;
  if (stats.max_abs <= kJump * excess.largest_moved) return false;
  if (is_common(excess.flips) && excess.largest_flip > kJump * excess.largest_moved) return true;
  if (stats.max_abs <= kFewRoundings * large) return false;
  const Texture texture = MeasureTexture(arrays, stats, excess.largest_moved);
  return texture.is_biased() && is_common(texture.cells);
}

// A sum that should be zero, of terms that were each rounded to a storage type.
bool IsResidueOfStoredTerms(const Case& subject) {
  const ErrorStats& stats = subject.stats();
  const double terms =
      static_cast<double>(subject.sources.cells) / static_cast<double>(stats.compared);
  const double residue = kSubtraction * subject.precision.epsilon * std::sqrt(terms) *
                         subject.sources.RelatedMagnitude();
  return subject.precision.is_storage() && terms >= kEnoughCells &&
         std::max(stats.max_abs, stats.reference_scale) <= residue;
}

Ruling PassOn(const Case& subject, const ArrayPair& arrays, const Excess& excess) {
  const ErrorStats& stats = subject.stats();
  const double epsilon = subject.precision.epsilon;
  const double scale = stats.reference_scale;
  const bool is_loose =
      static_cast<double>(excess.loose) > kRival * static_cast<double>(stats.compared);
  const double hidden = is_loose ? excess.hidden_anywhere : excess.hidden;
  Ruling ruling{Standing::kEquivalent, Reason::kPlain, scale, epsilon == 0 ? 0 : hidden};
  if (stats.max_abs > PeakLimit(epsilon) * scale) ruling.reason = Reason::kAmplified;
  if (excess.flips > 0 || epsilon == 0) ruling.reason = Reason::kBranchFlipped;
  if (excess.flips > 0 && excess.largest_steady > 0)
    ruling.steady_share = static_cast<float>(excess.largest_steady / stats.max_abs);
  if (!IsSwamped(subject, arrays, excess)) return ruling;
  if (epsilon > 0 && (scale == 0 || subject.IsNegligible(std::max(stats.max_abs, kRival * scale)) ||
                      IsResidueOfStoredTerms(subject))) {
    return {Standing::kEquivalent, Reason::kCancellation, subject.SourceScale(), stats.max_abs};
  }
  ruling.standing = Standing::kUnjudged;
  if (ruling.reason != Reason::kBranchFlipped) ruling.reason = Reason::kNoiseRivalsSignal;
  return ruling;
}

// Where many cells are shown to flip, a few twins have not seen every such cell.
bool MayBeUnseenFlips(const Case& subject, const Excess& excess) {
  const Excess::Outliers& outliers = excess.outliers.back();
  const double jump = std::max(excess.largest_flip, excess.largest_lost);
  return !subject.noise->of_port.empty() && subject.stats().max_abs <= kSubtraction * jump &&
         static_cast<double>(outliers.count) <=
             kRival * static_cast<double>(std::max(excess.flips, excess.lost));
}

double SizeOfZero(const Case& subject, const ArrayPair& arrays) {
  const double scale = subject.stats().reference_scale;
  if (std::isfinite(subject.stats().max_rel)) return 0;
  if (scale > 0) return SampleOf(arrays, scale).typical;
  if (const double elsewhere = subject.scale_elsewhere(); elsewhere > 0) return elsewhere;
  return (subject.sources.magnitude > 0 ? subject.sources : subject.siblings).RelatedMagnitude();
}

// Rounding inside a stage can leave a small cell no digit, as in the tail of a sigmoid. A rounding
// twin shows that, but it does not run everywhere, and never rounds to a storage type.
void AllowForUnseenRounding(const Case& subject, NoisyField& field) {
  const double scale = subject.stats().reference_scale;
  const double typical = SampleOf(field.arrays, scale).typical;
  field.small_size = kRival * typical;
  field.noise_of_small =
      subject.precision.epsilon * (subject.precision.is_storage()
                                       ? kSubtraction * typical
                                       : std::min(scale, kManyRoundings * typical) / kFewRoundings);
}

}  // namespace

Outcome RuleOnNoise(const Case& subject) {
  const ArrayPair arrays = ArrayPair::Of(subject.pair);
  const Operand* updated = subject.Updated();
  NoisyField field{
      arrays,
      *subject.noise,
      updated == nullptr ? std::nullopt : std::optional(ArrayPair::Of(updated->pair).reference),
      subject.precision,
      SizeOfZero(subject, arrays),
      PeakLimit(subject.precision.epsilon) * subject.stats().reference_scale};
  Excess excess = MeasureExcess(field);
  if (std::max({excess.worst, excess.crowd, excess.trend.Bias()}) > 1 && updated == nullptr &&
      subject.precision.epsilon > 0 && (subject.precision.is_storage() || !excess.was_rounded)) {
    AllowForUnseenRounding(subject, field);
    excess = MeasureExcess(field);
  }
  Trend trend = subject.trend;
  trend.Merge(excess.trend);
  const auto found = [&](Reason reason, double score, size_t level) {
    return FindingOn(subject, excess, reason, score, level);
  };
  const bool may_be_flips = excess.worst > 1 && MayBeUnseenFlips(subject, excess);
  const bool is_coarser =
      subject.precision.epsilon > Traits(subject.pair.reference_field().type).epsilon;
  // Flips are the rule in a coarser port. In any other they are a doubt, if they look like the
  // rest.
  const bool is_doubt = may_be_flips && !is_coarser &&
                        excess.outliers.back().least_error * kChance > subject.stats().max_abs;
  if (excess.worst > 1 && !is_doubt && !(may_be_flips && is_coarser))
    return found(Reason::kBeyondNoise, excess.worst, 2);
  if (excess.crowd > 1) return found(Reason::kBeyondNoise, excess.crowd, 1);
  if (excess.trend.Level() > 1) return found(Reason::kBeyondNoise, excess.trend.Level(), 0);
  if (const double bias = std::max(excess.trend.Bias(), trend.Bias()); bias > 1)
    return found(Reason::kBiased, bias, 0);
  if (excess.slope > 1) return found(Reason::kIncrement, excess.slope, 0);
  Ruling ruling = PassOn(subject, arrays, excess);
  if (is_doubt) ruling = {Standing::kUnjudged, Reason::kBranchFlipped, ruling.scale, ruling.limit};
  return {ruling, trend};
}

}  // namespace stagescope
