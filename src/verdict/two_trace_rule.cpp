// The rule for a field whose cells have no measured noise.
#include <algorithm>
#include <cmath>

#include "verdict/constants.hpp"
#include "verdict/evidence.hpp"
#include "verdict/ruling.hpp"

namespace stagescope {
namespace {

class TwoTraces {
 public:
  explicit TwoTraces(const Case& subject)
      : case_(subject),
        stats_(subject.stats()),
        sources_(subject.sources),
        precision_(subject.precision),
        arrays_(ArrayPair::Of(subject.pair)) {
    if (IsWidenedNumber()) precision_ = PrecisionOf(ElementType::kFloat32);
    noise_ = std::max({precision_.epsilon, sources_.relative_noise, case_.siblings.relative_noise});
  }

  Ruling Decide() {
    if (IsFlushed()) {
      return {Standing::kEquivalent, Reason::kFlushed, precision_.min_normal,
              precision_.min_normal};
    }
    least_size_ = LeastSize();
    texture_ = MeasureTexture(arrays_, stats_, least_size_);
    if (IsSkippedUpdate())
      return Ruled(Standing::kSuspect, Reason::kIncrement, kFewRoundings * noise_);
    if (case_.spread != nullptr && case_.spread->max > 0 && sources_.any && !sources_.unmeasured)
      return DecideOnSpread();
    const double usual = UsualLimit(noise_);
    const bool is_rare = texture_.rms <= usual / 2 || stats_.compared < kEnoughCells;
    const double limit = !texture_.has_shape() && is_rare ? PeakLimit(noise_) : usual;
    if (texture_.largest <= limit) return Passed(Reason::kPlain, limit);
    if (sources_.unjudged || case_.siblings.unjudged) return Unjudged(Reason::kCannotTell);
    if (case_.history_hidden && texture_.largest <= kRival / kSubtraction)
      return Unjudged(Reason::kHiddenHistory);
    if (IsFlip()) return Unjudged(Reason::kBranchFlipped);
    const auto [left, possible] = Cancellation();
    if (!texture_.is_proportional && stats_.max_abs <= left && texture_.cells >= kEnoughCells)
      return Passed(Reason::kCancellation, texture_.largest);
    // A reference that is itself only a remainder has few bits, and any shape.
    if (stats_.max_abs <= possible &&
        (!texture_.has_shape() || SampleOf(arrays_, stats_.reference_scale).exact_range > 0))
      return Unjudged(Reason::kCannotTell);
    return Ruled(Standing::kSuspect, Reason::kBeyondRounding, limit);
  }

 private:
  // `limit` is a share of each cell's size.
  [[nodiscard]] Ruling Ruled(Standing standing, Reason reason, double limit) const {
    const double scale = stats_.max_abs / texture_.largest;
    return {standing,
            reason,
            stats_.reference_scale == 0 && IsBad(standing) ? 0 : scale,
            limit * scale,
            static_cast<float>(least_size_ / scale),
            static_cast<float>(limit)};
  }

  [[nodiscard]] Ruling Unjudged(Reason reason) const {
    return Ruled(Standing::kUnjudged, reason, UsualLimit(noise_));
  }

  // However it came about, an error may not grow from pass to pass beyond half of the digits.
  [[nodiscard]] Ruling Passed(Reason reason, double limit) const {
    const double room = texture_.is_biased() ? 1 : kFewRoundings;
    const double most = std::min(room * std::sqrt(precision_.epsilon), kRival);
    return texture_.largest > most ? Unjudged(Reason::kCannotTell)
                                   : Ruled(Standing::kEquivalent, reason, std::min(limit, most));
  }

  // A float32 result that is recorded as a float64 number, as a loss in Python is.
  [[nodiscard]] bool IsWidenedNumber() const {
    const double narrow = Traits(ElementType::kFloat32).epsilon;
    const auto is_narrow = [&](const Operand& input) {
      return input.pair.precision().epsilon >= narrow;
    };
    const auto fits = [](const ArrayView& view) {
      const double number = view.At(Index(view.shape.size())).Real();
      return static_cast<float>(number) == number;
    };
    return arrays_.run.cells() == 1 && precision_.epsilon < narrow &&
           std::ranges::any_of(case_.inputs, is_narrow) &&
           (fits(arrays_.reference) || fits(arrays_.run));
  }

  [[nodiscard]] bool IsFlushed() const {
    const double limit = UsualLimit(noise_) * precision_.min_normal;
    return stats_.max_abs < precision_.min_normal && stats_.max_abs > limit &&
           stats_.max_abs > UsualLimit(noise_) * stats_.unequal_scale &&
           FindBadCells(arrays_, Region::kInterior, {.limit = limit}).count == 0;
  }

  // A small cell has the rounding of the large ones that it came from, unless those are equal and
  // so may be a mask, or the type only stores what a wider one computed.
  [[nodiscard]] double LeastSize() const {
    double size = stats_.reference_scale;
    if (size == 0) size = case_.scale_elsewhere();
    if (size == 0) size = sources_.RelatedMagnitude();
    if (stats_.reference_scale > 0 &&
        (precision_.is_storage() || kFewRoundings * stats_.unequal_scale < size)) {
      const double typical = SampleOf(arrays_, size).typical;
      const double least = precision_.is_storage()
                               ? typical
                               : kFewRoundings * std::max(typical, stats_.unequal_scale);
      if (least > 0) size = std::min(size, least);
    }
    return std::max(size, precision_.min_normal);
  }

  [[nodiscard]] bool IsSkippedUpdate() const {
    const double limit = kFewRoundings * noise_ * least_size_;
    const Operand* before =
        stats_.max_abs > limit && !sources_.unjudged ? case_.Updated() : nullptr;
    return before != nullptr && !IsFlip() &&
           LargestSkipped(ArrayPair::Of(before->pair), arrays_) > limit;
  }

  [[nodiscard]] bool IsFlip() const {
    std::vector<ArrayPair> inputs;
    for (const Operand& input : case_.inputs) {
      if (input.pair.HasValues() && input.pair.ShapesAgree() && input.scale > 0 &&
          input.pair.run_field().shape == arrays_.shape())
        inputs.push_back(ArrayPair::Of(input.pair));
    }
    if (inputs.empty() || sources_.all_equal) return false;
    const BadCells cells =
        FindBadCells(arrays_, Region::kInterior, {.limit = stats_.max_abs / kFewRoundings});
    return std::ranges::all_of(cells.worst,
                               [&](const BadCell& cell) { return IsNearTie(inputs, cell.index); });
  }

  // What sums and differences would leave: of the errors that the inputs have, and of any rounding.
  [[nodiscard]] std::pair<double, double> Cancellation() const {
    const double terms = std::max(
        1.0, static_cast<double>(sources_.cells) / static_cast<double>(arrays_.run.cells()));
    const double epsilon = precision_.arithmetic_epsilon();
    double left = kSubtraction * terms * sources_.absolute_noise;
    double possible = kManyRoundings * terms * epsilon * sources_.magnitude;
    for (const Operand& input : case_.inputs) {
      if (input.scale == 0 || !input.pair.HasValues() || !input.pair.ShapesAgree()) continue;
      // A stencil on smooth data loses digits in whatever units its result is.
      const double gain =
          kFewRoundings * least_size_ * SampleOf(ArrayPair::Of(input.pair), input.scale).smoothness;
      if (!texture_.has_shape()) left = std::max(left, gain * input.error / input.scale);
      possible = std::max(possible, gain * epsilon);
    }
    // Inputs of the output's own size cancel nothing, and equal ones do not in just a few cells.
    const bool is_sparse = texture_.cells < kEnoughCells && stats_.compared >= kEnoughCells;
    if (possible < kFewRoundings * PeakLimit(epsilon) * least_size_ ||
        (is_sparse && sources_.all_equal))
      possible = 0;
    possible = std::max(possible, std::min(terms * epsilon, kRival) * least_size_);
    return {left, std::max(left, possible)};
  }

  // A jittered run shows how the stage magnifies the errors of its inputs, and not its own
  // rounding.
  [[nodiscard]] Ruling DecideOnSpread() const {
    const Spread& spread = *case_.spread;
    const double excess = std::max(sources_.excess, 1.0);
    const double epsilon = precision_.epsilon;
    const double spreads =
        excess * (stats_.compared >= kEnoughCells && spread.weight >= kSubtraction
                      ? kSpreads
                      : UsualLimit(epsilon) / epsilon);
    double own = stats_.compared < kEnoughCells ? PeakLimit(epsilon) : UsualLimit(epsilon);
    if (texture_.is_biased() && !precision_.is_storage()) own = kFewRoundings * epsilon;
    const auto is_far = [&](const CellPair& cell, double its_spread) {
      return cell.error > own * least_size_ && its_spread > 0 &&
             cell.error > excess * kManyRoundings * its_spread;
    };
    const double limit = std::max(own, texture_.largest * spreads * spread.rms / stats_.Rms());
    const bool is_beyond =
        texture_.largest > limit || (texture_.largest > own && stats_.compared >= kEnoughCells &&
                                     ShareOfCells(arrays_, spread, is_far) > kRival / 2);
    if (is_beyond && !sources_.unjudged)
      return Ruled(Standing::kWrong, Reason::kBeyondNoise, limit < texture_.largest ? limit : own);
    if (!is_beyond && texture_.largest > kRival && case_.IsNegligible(stats_.max_abs))
      return {Standing::kEquivalent, Reason::kCancellation, case_.SourceScale(), stats_.max_abs};
    if (is_beyond || texture_.largest > kRival) return Unjudged(Reason::kNoiseRivalsSignal);
    return Ruled(Standing::kEquivalent,
                 texture_.largest > PeakLimit(noise_) ? Reason::kAmplified : Reason::kPlain,
                 std::min(limit, kRival));
  }

  const Case& case_;
  const ErrorStats& stats_;
  const Sources& sources_;
  Precision precision_;
  ArrayPair arrays_;
  double noise_ = 0;
  double least_size_ = 0;
  Texture texture_;
};

}  // namespace

Ruling RuleOnTwoTraces(const Case& subject) {
  // Most fields need no second look.
  const ErrorStats& stats = subject.stats();
  const Precision& precision = subject.precision;
  const double noise = std::max(precision.epsilon, subject.sources.relative_noise);
  const double most = std::sqrt(precision.epsilon);
  const double few = subject.spread == nullptr ? kFewRoundings * noise : precision.epsilon;
  if (precision.is_storage() ? stats.max_rel <= std::min(few, most)
                             : stats.max_abs <= std::min(few, most) * stats.unequal_scale) {
    return {Standing::kEquivalent, Reason::kPlain, stats.reference_scale,
            std::min(PeakLimit(noise), kFewRoundings * most) * stats.reference_scale};
  }
  return TwoTraces(subject).Decide();
}

}  // namespace stagescope
