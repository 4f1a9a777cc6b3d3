// The rule for a field whose cells have measured noise.
#include <algorithm>
#include <cmath>

#include "verdict/constants.hpp"
#include "verdict/evidence.hpp"
#include "verdict/ruling.hpp"

namespace stagescope {
namespace {

// `score` times what noise allows, in the cells of `excess.outliers[level]`.
Outcome FindingOn(const Case& subject, const Excess& excess, Reason reason, double score, size_t level) {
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
  Outcome outcome{{is_doubt ? Standing::kSuspect : Standing::kWrong,
                   precision.epsilon == 0 ? Reason::kIntegers : reason, stats.reference_scale, limit,
                   static_cast<float>(count > 0 ? kOneWay * least / limit : 0),
                   static_cast<float>(count > 0 && std::isfinite(of_cell) ? kOneWay * of_cell : 0)}};
  if (count > 0 && count == listed.size()) outcome.bad_cells = listed;
  std::ranges::sort(outcome.bad_cells);
  return outcome;
}

// Within its noise, a field may still have nothing left to compare.
Ruling PassOn(const Case& subject, const Excess& excess) {
  const ErrorStats& stats = subject.stats();
  const double epsilon = subject.precision.epsilon;
  const double scale = stats.reference_scale;
  const bool is_lost =
      static_cast<double>(excess.lost) > kRival * static_cast<double>(stats.compared) &&
      (epsilon == 0 ? stats.compared >= kEnoughCells
                    : excess.largest_lost > std::sqrt(epsilon) * excess.largest_moved);
  Ruling ruling{Standing::kEquivalent, Reason::kPlain, scale, excess.hidden};
  if (stats.max_abs > PeakLimit(epsilon) * scale) ruling.reason = Reason::kAmplified;
  if (excess.flips > 0 || epsilon == 0) ruling.reason = Reason::kBranchFlipped;
  if (excess.flips > 0 && excess.largest_steady > 0)
    ruling.steady_share = static_cast<float>(excess.largest_steady / stats.max_abs);
  if (!is_lost) return ruling;
  // A quantity that should be zero is nothing beside what it was made from.
  const double source = std::max(subject.sources.least_magnitude > 0
                                     ? subject.sources.least_magnitude
                                     : subject.sources.magnitude,
                                 subject.scale_elsewhere());
  if (epsilon > 0 && (scale == 0 || excess.largest_lost * kManyRoundings < source))
    return {Standing::kEquivalent, Reason::kCancellation, source, stats.max_abs};
  ruling.standing = Standing::kUnjudged;
  if (ruling.reason != Reason::kBranchFlipped) ruling.reason = Reason::kNoiseRivalsSignal;
  return ruling;
}

// Where a coarser port is shown to flip in many cells, a few twins have not seen every such cell.
bool AreUnseenFlips(const Case& subject, const Excess& excess) {
  return subject.precision.epsilon > Traits(subject.pair.reference_field().type).epsilon &&
         !subject.noise->of_port.empty() &&
         static_cast<double>(excess.outliers.back().count) <= kRival * static_cast<double>(excess.flips) &&
         subject.stats().max_abs <= kSubtraction * excess.largest_flip;
}

double SizeOfZero(const Case& subject, const ArrayPair& arrays) {
  const double scale = subject.stats().reference_scale;
  if (std::isfinite(subject.stats().max_rel)) return 0;
  if (scale > 0) return SampleOf(arrays, scale).typical;
  if (const double elsewhere = subject.scale_elsewhere(); elsewhere > 0) return elsewhere;
  const Sources& sources = subject.sources.magnitude > 0 ? subject.sources : subject.siblings;
  return sources.least_magnitude > 0 ? sources.least_magnitude : sources.magnitude;
}

}  // namespace

Outcome RuleOnNoise(const Case& subject) {
  const ArrayPair arrays = ArrayPair::Of(subject.pair);
  const Operand* updated = subject.Updated();
  const Excess excess = MeasureExcess(
      {arrays, *subject.noise,
       updated == nullptr ? std::nullopt : std::optional(ArrayPair::Of(updated->pair).reference),
       subject.precision, SizeOfZero(subject, arrays)});
  Trend trend = subject.trend;
  trend.Merge(excess.trend);
  if (getenv("SS_DEBUG")) fprintf(stderr, "X %s %s worst %.2f crowd %.2f level %.2f bias %.2f all %.2f slope %.2f flips %lu lost %lu/%lu\n", subject.pair.run_trace->PathOf(subject.pair.run_capture().call).c_str(), subject.pair.run_field().name.c_str(), excess.worst, excess.crowd, excess.trend.Level(), excess.trend.Bias(), trend.Bias(), excess.slope, excess.flips, excess.lost, subject.stats().compared);
  const auto found = [&](Reason reason, double score, size_t level) {
    return FindingOn(subject, excess, reason, score, level);
  };
  if (excess.worst > 1 && !AreUnseenFlips(subject, excess)) return found(Reason::kBeyondNoise, excess.worst, 2);
  if (excess.crowd > 1) return found(Reason::kBeyondNoise, excess.crowd, 1);
  if (excess.trend.Level() > 1) return found(Reason::kBeyondNoise, excess.trend.Level(), 0);
  if (const double bias = std::max(excess.trend.Bias(), trend.Bias()); bias > 1)
    return found(Reason::kBiased, bias, 0);
  if (excess.slope > 1) return found(Reason::kIncrement, excess.slope, 0);
  return {PassOn(subject, excess), trend};
}

}  // namespace stagescope
