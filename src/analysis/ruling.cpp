#include "analysis/ruling.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/bad_cells.hpp"
#include "analysis/evidence.hpp"

namespace stagescope {
namespace {

// The most by which a stage is taken to magnify the noise in its sources.
constexpr double kGain = 3000;
// What a few operations do to it: an error this small needs no closer look.
constexpr double kFewRoundings = 16;
// A difference of two noisy numbers can be this many times as noisy as either.
constexpr double kSubtraction = 4;
// Noise above this share of a field's scale rivals the signal.
constexpr double kRival = 0.125;
// The most of a field's scale that cancellation is allowed to explain away.
constexpr double kMostCancelled = kRival / 4;
// The smallest magnitude that programs use as a fill value or a mask.
constexpr double kSmallestSentinel = 999;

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
    if (comparison.identical()) return Ruled(Standing::kIdentical);
    if (comparison.basis == Comparison::Basis::kUnequalShapes)
      return Fault(Standing::kWrong, Reason::kShape);
    if (stats_.non_finite_mismatches > 0) return Fault(Standing::kWrong, Reason::kNonFinite);
    if (stats_.fill_mismatches > 0) return Fault(Standing::kWrong, Reason::kFill);
    if (stats_.beyond_tolerance > 0) return Fault(Standing::kWrong, Reason::kTolerance);
    if (comparison.basis == Comparison::Basis::kSummaries) return DecideOnSummaries();
    if (case_.tolerance || stats_.equal()) return Ruled(Standing::kEquivalent);
    if (precision_.epsilon == 0) return DecideOnIntegers();
    return DecideOnRounding();
  }

 private:
  [[nodiscard]] double Limit() const {
    if (limit_) return *limit_;
    return RoundingLimit(noise_) * std::max(scale_, precision_.min_normal);
  }

  [[nodiscard]] Ruling Ruled(Standing standing, Reason reason = Reason::kPlain) const {
    return {standing, reason, scale_, precision_.epsilon == 0 ? 0 : Limit()};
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

  // The error that subtracting the sources could leave, or summing them if the field is smaller.
  [[nodiscard]] double CancellationNoise() const {
    const double terms = static_cast<double>(sources_.cells) /
                         static_cast<double>(std::max<uint64_t>(case_.pair.run_field().cells(), 1));
    return kSubtraction * std::max(terms, 1.0) *
           std::max(sources_.absolute_noise, precision_.epsilon * sources_.magnitude);
  }

  Ruling DecideOnSummaries() {
    const bool integers = precision_.epsilon == 0;
    const bool unequal_integers =
        integers &&
        (error_ > 0 || (case_.pair.HashesCompare() && case_.pair.DeclaredHalo().empty() &&
                        case_.pair.reference_field().fill == case_.pair.run_field().fill));
    if (case_.tolerance || sources_.unjudged) return Unjudged(Reason::kSummariesOnly);
    if (unequal_integers) return DecideOnIntegers();
    const double scale = std::max(scale_, case_.scale_elsewhere);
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
    return Fault(sources_.all_equal ? Standing::kWrong : Standing::kSuspect, Reason::kIntegers);
  }

  Ruling DecideOnRounding() {
    if (error_ < 2 * precision_.min_normal &&
        FindBadCells(Arrays(), Region::kInterior, {.limit = Limit()}).count == 0) {
      return Ruled(Standing::kEquivalent);
    }
    if (scale_ == 0) return DecideOnZeroReference();
    if (const auto ruling = LookBelowSentinel()) return *ruling;
    if (sources_.bad) {
      limit_ = std::min(Limit(), kFewRoundings * noise_ * scale_);
      return Ruled(error_ > Limit() ? Standing::kInherited : Standing::kEquivalent,
                   Reason::kBeyondRounding);
    }
    if (error_ > Limit()) return DecideBeyondLimit();
    if (const auto ruling = LookAtIncrement()) return *ruling;
    if (error_ > kRival * scale_) return Unjudged(Reason::kNoiseRivalsSignal);
    return Ruled(Standing::kEquivalent);
  }

  Ruling DecideOnZeroReference() {
    scale_ = case_.scale_elsewhere > 0 ? case_.scale_elsewhere : sources_.magnitude;
    // A scale borrowed from the inputs may be in other units, so it excuses only a few roundings.
    if (case_.scale_elsewhere == 0) limit_ = std::min(Limit(), kFewRoundings * noise_ * scale_);
    if (error_ <= Limit()) return Ruled(Standing::kEquivalent);
    if (error_ <= std::min(CancellationNoise(), kMostCancelled * scale_) && !sources_.bad) {
      limit_ = error_;
      return Ruled(Standing::kEquivalent, Reason::kCancellation);
    }
    if (sources_.unjudged || error_ <= std::min(CancellationNoise(), kRival * sources_.magnitude)) {
      return Unjudged(Reason::kNoiseRivalsSignal);
    }
    return Fault(Standing::kSuspect, Reason::kBeyondRounding);
  }

  // A mask of -1e9 or an undeclared fill value must not set the scale for the values beside it.
  std::optional<Ruling> LookBelowSentinel() {
    if (scale_ < kSmallestSentinel || stats_.unequal_scale * kFewRoundings > scale_ ||
        error_ <= kFewRoundings * noise_ * stats_.unequal_scale) {
      return std::nullopt;
    }
    const double top = scale_;
    scale_ = ScaleBelowSentinel(Arrays(), top);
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
    if (case_.history_hidden && error_ <= kMostCancelled * scale_)
      return Unjudged(Reason::kHiddenHistory);
    // Once two runs have drifted apart, ordinary gain can take their distance past any limit.
    const bool drifted = noise_ > 64 * precision_.epsilon;
    if (drifted && error_ <= kGain * noise_ * scale_ && stats_.run_scale > 0 &&
        (!Texture().has_enough_cells() || Texture().looks_like_rounding())) {
      return Unjudged(Reason::kNoiseRivalsSignal);
    }
    return Ruled(Standing::kSuspect, Reason::kBeyondRounding);
  }

  // A stencil on smooth data loses digits in whatever units its result is.
  bool StencilExplainsError() {
    constexpr double kMostStencilGain = 1e7;
    const double gain = error_ / (noise_ * scale_);
    if (gain > kMostStencilGain || !Texture().looks_like_rounding()) return false;
    return std::ranges::any_of(case_.inputs, [&](const Operand& input) {
      return input.scale > 0 && input.pair.HasValues() && input.pair.ShapesAgree() &&
             IsFloating(input.pair.reference_field().type) &&
             gain <= kFewRoundings * Smoothness(ArrayPair::Of(input.pair), input.scale);
    });
  }

  std::optional<Ruling> LookForCancellation() {
    if (stats_.run_scale == 0) {
      // A zeroed field is a finding, unless the reference's may be nothing but rounding itself.
      const double rounding =
          kSubtraction *
          std::max(sources_.absolute_noise,
                   Traits(case_.pair.reference_field().type).epsilon * sources_.magnitude);
      const bool is_residue =
          scale_ <= rounding && (stats_.compared == 1 || ReferenceIsResidue(Arrays()));
      return is_residue ? std::optional(Unjudged(Reason::kNoiseRivalsSignal)) : std::nullopt;
    }
    if (error_ > CancellationNoise() && !StencilExplainsError()) return std::nullopt;
    const ErrorTexture& texture = Texture();
    if (texture.is_proportional()) return std::nullopt;
    const double excused = texture.looks_like_rounding() ? kMostCancelled : std::sqrt(noise_);
    if (error_ <= excused * scale_) {
      limit_ = std::max(error_, std::min(CancellationNoise(), excused * scale_));
      return Ruled(Standing::kEquivalent, Reason::kCancellation);
    }
    const bool negated = error_ > scale_ && std::abs(texture.correlation) > 0.999 &&
                         std::abs(stats_.run_scale - scale_) <= Limit();
    if (texture.looks_like_rounding() || (!texture.has_enough_cells() && !negated)) {
      return Unjudged(Reason::kNoiseRivalsSignal);
    }
    return std::nullopt;
  }

  // A small update in place is judged against its own size, not against the field's.
  std::optional<Ruling> LookAtIncrement() {
    const FieldPair& after = case_.pair;
    const auto before = std::ranges::find_if(case_.inputs, [&](const Operand& input) {
      const Capture& capture = input.pair.run_capture();
      return input.pair.run_field().shape == after.run_field().shape &&
             (input.pair.run_field().name == after.run_field().name ||
              (capture.address != 0 && capture.address == after.run_capture().address));
    });
    if (before == case_.inputs.end() || sources_.unjudged || !before->pair.HasValues() ||
        !before->pair.ShapesAgree()) {
      return std::nullopt;
    }
    const double rounding = kSubtraction * precision_.epsilon * scale_;
    const double floor = (2 * rounding) + (kSubtraction * before->error);
    const bool untouched =
        before->pair.run_capture().summary.hash == after.run_capture().summary.hash;
    if (error_ <= (untouched ? rounding : floor - before->error)) return std::nullopt;

    const Increment change = MeasureIncrement(ArrayPair::Of(before->pair), Arrays(), scale_);
    const bool all_skipped =
        !change.run_changed && change.reference_max > std::max(rounding, before->error);
    const bool some_skipped = change.largest_skipped > std::max(floor, change.reference_max / 4);
    // Where the reference changes next to nothing, the run's own rounding is all that is left.
    const bool mostly_wrong = change.error_max > floor && change.reference_max > floor &&
                              change.error_rms > change.reference_rms / 4;
    if (!all_skipped && !some_skipped && !mostly_wrong) return std::nullopt;
    limit_ = std::min(rounding + before->error, error_ / 2);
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
  cells = std::max(cells, other.cells);
}

// The square root is the cap: a stage may not lose more than half of the digits that were left.
double RoundingLimit(double noise) { return std::min(kGain * noise, std::sqrt(noise)); }

Ruling Rule(const Case& subject) { return Court(subject).Decide(); }

}  // namespace stagescope
