#include "verdict/ruling.hpp"

#include <algorithm>
#include <cmath>

#include "compare/bad_cells.hpp"
#include "verdict/evidence.hpp"
#include "verdict/noise_limits.hpp"

namespace stagescope {
namespace {

// Noise above this share of a field's scale rivals the signal.
constexpr double kRival = 0.125;
// The most of a field's scale that cancellation is allowed to explain away.
constexpr double kMostCancelled = kRival / 4;
// Rounding peaks in a few cells, so an error that is everywhere has a limit this much lower.
constexpr double kPeak = 16;
// Runs whose inputs differ by more epsilons than this have drifted apart.
constexpr double kDrifted = 64;

class Court {
 public:
  explicit Court(const Case& subject)
      : case_(subject),
        stats_(subject.comparison.interior),
        sources_(subject.sources),
        precision_(subject.pair.precision()),
        error_(stats_.max_abs),
        noise_(std::max(precision_.epsilon, sources_.relative_noise)),
        scale_(stats_.reference_scale) {}

  Ruling Decide() {
    const Comparison& comparison = case_.comparison;
    if (case_.spread != nullptr && precision_.epsilon > 0) limit_ = NoiseLimit(case_, scale_);
    if (comparison.identical()) return Ruled(Standing::kIdentical);
    if (comparison.basis == Comparison::Basis::kUnequalShapes) {
      return Fault(Standing::kWrong, Reason::kShape);
    }
    if (stats_.non_finite_mismatches > 0) return Fault(Standing::kWrong, Reason::kNonFinite);
    if (stats_.fill_mismatches > 0) return Fault(Standing::kWrong, Reason::kFill);
    if (stats_.beyond_tolerance > 0) return Fault(Standing::kWrong, Reason::kTolerance);
    if (comparison.basis == Comparison::Basis::kSummaries) return DecideOnSummaries();
    if (stats_.compared == 0 && !comparison.halo.equal() && Arrays().Interior().run.cells() == 0) {
      return Unjudged(Reason::kNoInterior);
    }
    if (case_.tolerance || stats_.equal()) return Ruled(Standing::kEquivalent);
    limit_.reset();
    if (precision_.epsilon == 0) return DecideOnIntegers();
    return DecideOnRounding();
  }

 private:
  [[nodiscard]] double Limit() const {
    if (limit_) return *limit_;
    return RoundingLimit(noise_) * std::max(scale_, precision_.min_normal);
  }

  [[nodiscard]] Ruling Ruled(Standing standing, Reason reason = Reason::kPlain) const {
    const double limit = precision_.epsilon == 0 ? 0 : Limit();
    // Whatever the noise, an error that rivals the signal would not have passed.
    const bool passes = standing <= Standing::kEquivalent;
    return {standing, reason, scale_,
            passes ? std::min(limit, std::max(kRival * scale_, error_)) : limit};
  }

  [[nodiscard]] Ruling Fault(Standing standing, Reason reason) const {
    return Ruled(sources_.bad ? Standing::kInherited : standing, reason);
  }

  [[nodiscard]] Ruling Unjudged(Reason reason) const { return Fault(Standing::kUnjudged, reason); }

  const ArrayPair& Arrays() {
    if (!arrays_) arrays_ = ArrayPair::Of(case_.pair);
    return *arrays_;
  }

  const ErrorTexture& Texture() {
    if (!texture_) texture_ = MeasureTexture(Arrays(), stats_);
    return *texture_;
  }

  [[nodiscard]] double CancellationNoise() const { return stagescope::CancellationNoise(case_); }

  Ruling DecideOnSummaries() {
    const bool integers = precision_.epsilon == 0;
    const bool unequal_integers =
        integers &&
        (error_ > 0 || (case_.pair.HashesCompare() && case_.pair.DeclaredHalo().empty() &&
                        case_.pair.reference_field().fill == case_.pair.run_field().fill));
    if (case_.tolerance || sources_.unjudged) return Unjudged(Reason::kSummariesOnly);
    if (unequal_integers) return DecideOnIntegers();
    const double scale = std::max(scale_, case_.scale_elsewhere());
    if (!integers && !case_.history_hidden && scale > 0 &&
        error_ >
            std::max({std::sqrt(noise_) * scale, CancellationNoise(), precision_.min_normal})) {
      return Fault(Standing::kSuspect, Reason::kBeyondRounding);
    }
    return Unjudged(Reason::kSummariesOnly);
  }

  // Integers that follow from floating-point values may only show a branch that noise has flipped.
  [[nodiscard]] Ruling DecideOnIntegers() const {
    if (sources_.unjudged) return Unjudged(Reason::kNoiseRivalsSignal);
    const bool everywhere = stats_.unequal == stats_.compared && stats_.compared >= kEnoughCells;
    if (!sources_.bad && !everywhere && stats_.unequal > 0 && case_.spread != nullptr &&
        stats_.unequal <= 4 * case_.spread->unequal && error_ <= 4 * case_.spread->max) {
      // With equal inputs a wrong threshold would look the same.
      return Ruled(sources_.all_equal ? Standing::kUnjudged : Standing::kEquivalent,
                   Reason::kBranchFlipped);
    }
    uint64_t flips = 0;
    for (const Operand& input : case_.inputs) {
      if (sources_.bad || input.error == 0 || !input.pair.HasValues()) continue;
      flips += CountFlippedComparisons(ArrayPair::Of(input.pair));
    }
    // Two cells that change places in a sort make one flip.
    if (flips > 0 && !everywhere && stats_.unequal <= 2 * flips) {
      return Unjudged(Reason::kBranchFlipped);
    }
    return Fault(sources_.all_equal ? Standing::kWrong : Standing::kSuspect, Reason::kIntegers);
  }

  Ruling DecideOnRounding() {
    if (error_ < 2 * precision_.min_normal &&
        FindBadCells(Arrays(), Region::kInterior, {.limit = Limit()}).count == 0) {
      const bool flushed = error_ > Limit();
      scale_ = std::max(scale_, precision_.min_normal);
      limit_ = std::max(Limit(), error_);
      return Ruled(Standing::kEquivalent, flushed ? Reason::kFlushed : Reason::kPlain);
    }
    if (scale_ == 0) return DecideOnZeroReference();
    if (const auto ruling = LookBelowSentinel()) return *ruling;
    if (sources_.bad) {
      limit_ = std::min(Limit(), kFewRoundings * noise_ * scale_);
      return Ruled(error_ > Limit() ? Standing::kInherited : Standing::kEquivalent,
                   Reason::kBeyondRounding);
    }
    if (stats_.compared == 1 && error_ > Limit() && IsWidenedNumber()) {
      noise_ = std::max(noise_, Traits(ElementType::kFloat32).epsilon);
      return DecideOnTwoTraces();
    }
    return case_.spread != nullptr ? DecideOnSpread() : DecideOnTwoTraces();
  }

  Ruling DecideOnTwoTraces() {
    if (error_ > Limit()) return DecideBeyondLimit();
    if (const auto ruling = LookAtIncrement()) return *ruling;
    if (error_ > kRival * scale_) return Unjudged(Reason::kNoiseRivalsSignal);
    if (HasDrifted()) return Unjudged(Reason::kDrift);
    // A sum over the whole field, as in a normalisation, spreads its rounding everywhere.
    const double gain = std::max(kGain / kPeak, std::sqrt(static_cast<double>(stats_.compared)));
    const bool widespread = (sources_.any || case_.inputs_equal) && !sources_.unjudged &&
                            noise_ <= kDrifted * precision_.epsilon &&
                            stats_.compared >= kEnoughCells &&
                            stats_.Rms() > gain * noise_ * scale_;
    if (!widespread || error_ <= CancellationNoise() ||
        StencilExplainsError() != Explains::kNoInput) {
      return Ruled(Standing::kEquivalent);
    }
    limit_ = gain * noise_ * scale_;
    return Ruled(Standing::kSuspect, Reason::kBeyondRounding);
  }

  // A small bias in every call hides, each time, behind the error that it has already caused.
  bool HasDrifted() {
    const double added_up =
        kFewRoundings * static_cast<double>(case_.fields_before) * precision_.epsilon;
    return error_ > std::max(RoundingLimit(precision_.epsilon), added_up) * scale_ &&
           Texture().has_enough_cells() && Texture().coverage > 0.5 &&
           (std::abs(Texture().bias) > 0.99 || std::abs(Texture().correlation) > 0.99);
  }

  // The magnitude that can be trusted to be in this field's units, or near them: the smallest
  // array's, and without any mask.
  double RelatedMagnitude() {
    double magnitude = sources_.least_magnitude > 0 ? sources_.least_magnitude : sources_.magnitude;
    for (const Operand& input : case_.inputs) {
      if (input.scale < kSmallestSentinel || !input.pair.HasValues() || !input.pair.ShapesAgree()) {
        continue;
      }
      magnitude = std::min(magnitude, ScaleBelowSentinel(ArrayPair::Of(input.pair), input.scale));
    }
    return magnitude;
  }

  // Whether an error is nothing beside the inputs, as it cannot be in half precision or a huge sum.
  bool IsNegligible(double error) {
    return error < std::sqrt(precision_.epsilon) * RelatedMagnitude() / kFewRoundings;
  }

  // A float32 result that is recorded as a float64 number, as a loss in Python is.
  bool IsWidenedNumber() {
    const TypeTraits& narrow = Traits(ElementType::kFloat32);
    const auto is_narrow = [&](const Operand& input) {
      return input.pair.precision().epsilon >= narrow.epsilon;
    };
    if (Arrays().run.cells() != 1 || precision_.epsilon >= narrow.epsilon ||
        std::ranges::none_of(case_.inputs, is_narrow)) {
      return false;
    }
    return std::ranges::any_of(std::array{Arrays().reference, Arrays().run},
                               [](const ArrayView& view) {
                                 const double number = view.At(Index(view.shape.size())).Real();
                                 return static_cast<float>(number) == number;
                               });
  }

  double RelatedCancellationNoise() {
    return sources_.magnitude > 0 ? CancellationNoise() * (RelatedMagnitude() / sources_.magnitude)
                                  : 0;
  }

  Ruling DecideOnSpread() {
    // A spread that is small by chance must not blame a value which is no noisier than its inputs.
    const bool follows_inputs =
        stats_.compared < kEnoughCells && error_ <= kSubtraction * sources_.relative_noise * scale_;
    const bool beyond_spread = !follows_inputs && ExceedsSpread(case_, scale_);
    // Gain is no longer linear once the inputs are this far apart.
    const bool swamped = sources_.unjudged || sources_.relative_noise > kMostCancelled;
    // Noise that the twins never had says nothing of how this stage magnifies it.
    const bool unmoved = case_.spread->max == 0 && (!sources_.any || sources_.unmeasured_cells > 0);
    if (beyond_spread && (unmoved || sources_.unmeasured_cells > 1)) return DecideOnTwoTraces();
    const bool amplified = error_ > Limit();
    if (beyond_spread && swamped && amplified) return Unjudged(Reason::kNoiseRivalsSignal);
    if (beyond_spread && !swamped && ExceedsOwnRounding(case_, scale_)) {
      limit_ = std::min(NoiseLimit(case_, scale_), error_ / 2);
      return Ruled(Standing::kWrong, Reason::kBeyondNoise);
    }
    limit_ = std::max(NoiseLimit(case_, scale_), error_);
    if (const auto ruling = beyond_spread ? LookAtIncrement() : std::nullopt) return *ruling;
    // The twins confirm that a quantity which should be zero is nothing but rounding.
    const double own_spread = case_.spread->max / case_.spread->twins.front().second;
    const bool is_noise =
        scale_ <= (stats_.compared < kEnoughCells ? kDrifted : kSubtraction) * own_spread;
    if (is_noise && !beyond_spread && error_ > kRival * scale_ &&
        error_ <= RelatedCancellationNoise() && IsNegligible(RelatedCancellationNoise())) {
      scale_ = RelatedMagnitude();
      return Cancelled(RelatedCancellationNoise());
    }
    if (error_ > kRival * scale_) return Unjudged(Reason::kNoiseRivalsSignal);
    // A spread that comes from jumps at a threshold would excuse a wrong threshold just as well.
    if (!beyond_spread && sources_.all_equal && error_ > std::sqrt(noise_) * scale_ &&
        Texture().has_enough_cells() && !Texture().looks_like_rounding()) {
      return Unjudged(Reason::kBranchFlipped);
    }
    if (amplified) return Ruled(Standing::kEquivalent, Reason::kAmplified);
    const bool is_near_miss = beyond_spread && error_ > kDrifted * precision_.epsilon * scale_;
    return Ruled(Standing::kEquivalent, is_near_miss ? Reason::kNearMiss : Reason::kPlain);
  }

  Ruling DecideOnZeroReference() {
    scale_ = case_.scale_elsewhere() > 0 ? case_.scale_elsewhere() : RelatedMagnitude();
    // A scale borrowed from the inputs may be in other units, so it excuses only a few roundings.
    const bool is_borrowed = case_.scale_elsewhere() == 0;
    if (is_borrowed) limit_ = std::min(Limit(), kFewRoundings * noise_ * scale_);
    if (error_ <= Limit() && is_borrowed && Texture().has_enough_cells() &&
        std::abs(Texture().bias) > 0.99 && error_ > kSubtraction * noise_ * scale_) {
      return Unjudged(Reason::kNoiseRivalsSignal);
    }
    if (error_ <= Limit()) {
      return Ruled(Standing::kEquivalent, is_borrowed ? Reason::kBorrowedScale : Reason::kPlain);
    }
    if (error_ <= std::min(CancellationNoise(), std::sqrt(noise_) * scale_) && !sources_.bad) {
      limit_ = error_;
      return Ruled(Standing::kEquivalent, Reason::kCancellation);
    }
    const bool within_spread = case_.spread != nullptr && !ExceedsSpread(case_, error_);
    if (within_spread && !sources_.bad && error_ <= std::sqrt(noise_) * scale_) {
      limit_ = error_;
      return Ruled(Standing::kEquivalent, Reason::kAmplified);
    }
    if (within_spread || sources_.unjudged ||
        error_ <= std::min(CancellationNoise(), kRival * sources_.magnitude)) {
      return Unjudged(Reason::kNoiseRivalsSignal);
    }
    return Fault(Standing::kSuspect, Reason::kBeyondRounding);
  }

  // A mask of -1e9 or an undeclared fill value must not set the scale for the values beside it.
  std::optional<Ruling> LookBelowSentinel() {
    const bool top_is_equal = stats_.unequal_scale * kFewRoundings <= scale_;
    if (scale_ < kSmallestSentinel ||
        error_ <= kFewRoundings * noise_ * (top_is_equal ? stats_.unequal_scale : scale_)) {
      return std::nullopt;
    }
    const double top = scale_;
    scale_ = ScaleBelowSentinel(Arrays(), top);
    // Where the top cells differ too, their own rounding must still pass.
    if (!top_is_equal) {
      scale_ =
          std::min(top, std::max(scale_, kFewRoundings * noise_ * top / RoundingLimit(noise_)));
    }
    // Values that are themselves at the rounding level of the top may be honest zeros.
    const bool may_be_zeros = scale_ <= kSubtraction * precision_.epsilon * top;
    if (may_be_zeros && error_ > Limit() && error_ > kRival * scale_ &&
        error_ <= kSubtraction * precision_.epsilon * top) {
      return Unjudged(Reason::kSentinel);
    }
    return std::nullopt;
  }

  Ruling DecideBeyondLimit() {
    if (const auto ruling = LookForCancellation()) return *ruling;
    if (sources_.unjudged) return Unjudged(Reason::kNoiseRivalsSignal);
    if (const double long_sum = LongSumRounding(case_); error_ <= long_sum * scale_) {
      if (error_ > std::sqrt(noise_) * scale_) return Unjudged(Reason::kLongSum);
      limit_ = std::min(long_sum, std::sqrt(noise_)) * scale_;
      return Ruled(Standing::kEquivalent);
    }
    if (case_.history_hidden && error_ <= kMostCancelled * scale_) {
      return Unjudged(Reason::kHiddenHistory);
    }
    // Once two runs have drifted apart, ordinary gain can take their distance past any limit.
    const bool drifted = noise_ > kDrifted * precision_.epsilon;
    if (drifted && error_ <= kGain * noise_ * scale_ && stats_.run_scale > 0 &&
        (!Texture().has_enough_cells() || Texture().looks_like_rounding())) {
      return Unjudged(Reason::kNoiseRivalsSignal);
    }
    return Ruled(Standing::kSuspect, Reason::kBeyondRounding);
  }

  // A stencil on smooth data loses digits in whatever units its result is. Which of the inputs it
  // was applied to is not known.
  enum class Explains : uint8_t { kNoInput, kSomeInput, kEveryInput };
  Explains StencilExplainsError() {
    constexpr double kMostStencilGain = 1e7;
    const double gain = error_ / (noise_ * scale_);
    if (gain > kMostStencilGain || !Texture().looks_like_rounding() || Texture().continuity > 0.5) {
      return Explains::kNoInput;
    }
    bool some = false;
    bool every = true;
    for (const Operand& input : case_.inputs) {
      if (input.scale == 0 || !input.pair.HasValues() || !input.pair.ShapesAgree() ||
          input.pair.precision().epsilon == 0) {
        continue;
      }
      const double smoothness = Smoothness(ArrayPair::Of(input.pair), input.scale);
      some = some || gain <= kFewRoundings * smoothness;
      every = every && (smoothness == 0 || gain <= kFewRoundings * smoothness);
    }
    if (!some) return Explains::kNoInput;
    return every ? Explains::kEveryInput : Explains::kSomeInput;
  }

  Ruling Cancelled(double limit) {
    limit_ = std::max(error_, limit);
    return Ruled(Standing::kEquivalent, Reason::kCancellation);
  }

  std::optional<Ruling> LookForCancellation() {
    const double related = RelatedCancellationNoise();
    // A residual that has fallen to the level of rounding is judged on what it was before.
    if (error_ <= related && IsNegligible(related) &&
        error_ <= RoundingLimit(precision_.epsilon) * case_.scale_elsewhere()) {
      return Cancelled(0);
    }
    // The reference may itself be nothing but the remainders of a cancellation.
    const double own_share = Traits(case_.pair.reference_field().type).epsilon / precision_.epsilon;
    const bool is_residue =
        scale_ <= CancellationNoise() * own_share && ReferenceIsResidue(Arrays());
    if (is_residue && error_ <= related && IsNegligible(related) && scale_ <= related) {
      scale_ = RelatedMagnitude();
      return Cancelled(related);
    }
    if (is_residue && error_ <= CancellationNoise()) return Unjudged(Reason::kNoiseRivalsSignal);
    if (stats_.run_scale == 0) {
      const bool may_be_zero = stats_.compared == 1 && scale_ <= kSubtraction * precision_.epsilon *
                                                                     own_share * sources_.magnitude;
      return may_be_zero ? std::optional(Unjudged(Reason::kNoiseRivalsSignal)) : std::nullopt;
    }
    const Explains stencil = error_ <= related ? Explains::kNoInput : StencilExplainsError();
    const bool surely_related = error_ <= related || stencil == Explains::kEveryInput;
    if ((stencil == Explains::kNoInput && error_ > CancellationNoise()) ||
        Texture().is_proportional()) {
      return std::nullopt;
    }
    const ErrorTexture& texture = Texture();
    const double excused =
        surely_related && texture.looks_like_rounding() ? kMostCancelled : std::sqrt(noise_);
    if (error_ <= excused * scale_) {
      return Cancelled(std::min(CancellationNoise(), excused * scale_));
    }
    const bool negated = error_ > scale_ && std::abs(texture.correlation) > 0.999 &&
                         std::abs(stats_.run_scale - scale_) <= Limit();
    if (texture.looks_like_rounding() || (!texture.has_enough_cells() && !negated)) {
      return Unjudged(Reason::kNoiseRivalsSignal);
    }
    return std::nullopt;
  }

  // A small update, in place or into a second buffer, is judged against its own size.
  std::optional<Ruling> LookAtIncrement() {
    if (sources_.unjudged || error_ <= kSubtraction * precision_.epsilon * scale_) {
      return std::nullopt;
    }
    for (const Operand& input : case_.inputs) {
      const bool may_be_updated = std::abs(input.scale - scale_) <= kRival * scale_;
      if (!may_be_updated || !input.pair.HasValues() || !input.pair.ShapesAgree() ||
          input.pair.RunShape() != case_.pair.RunShape()) {
        continue;
      }
      if (const auto ruling = LookAtIncrementFrom(input)) return ruling;
    }
    return std::nullopt;
  }

  std::optional<Ruling> LookAtIncrementFrom(const Operand& before) {
    const FieldPair& after = case_.pair;
    const double rounding = kSubtraction * precision_.epsilon * scale_;
    const double floor = (2 * rounding) + (kSubtraction * before.error);
    const bool untouched = before.pair.run_summary().hash == after.run_summary().hash;
    if (error_ <= (untouched ? rounding : floor - before.error)) return std::nullopt;

    const Increment change = MeasureIncrement(ArrayPair::Of(before.pair), Arrays(), scale_);
    const bool all_skipped =
        !change.run_changed && change.reference_max > std::max(rounding, before.error);
    const bool some_skipped = change.largest_skipped > std::max(floor, change.reference_max / 4);
    // Where the reference changes next to nothing, the run's own rounding is all that is left.
    const bool mostly_wrong = change.error_max > floor && change.reference_max > floor &&
                              change.error_rms > change.reference_rms / 4;
    if (!all_skipped && !some_skipped && !mostly_wrong) return std::nullopt;
    limit_ = std::min(rounding + before.error, error_ / 2);
    return Ruled(Standing::kSuspect, Reason::kIncrement);
  }

  const Case& case_;
  const ErrorStats& stats_;
  const Sources& sources_;
  Precision precision_;
  double error_;
  double noise_;
  double scale_;
  std::optional<double> limit_;
  std::optional<ArrayPair> arrays_;
  std::optional<ErrorTexture> texture_;
};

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
  unmeasured_cells = std::max(unmeasured_cells, other.unmeasured_cells);
}

Ruling Rule(const Case& subject) { return Court(subject).Decide(); }

}  // namespace stagescope
