#include "verdict/noise_limits.hpp"

#include <algorithm>
#include <cmath>

#include "verdict/evidence.hpp"

namespace stagescope {
namespace {

// How many times its spread an error may be, when the spread rests on many cells.
constexpr double kSpreads = 8;
// The same when it rests on a few, and so may be small by chance. It is also how many epsilons a
// stage's own arithmetic may cost.
constexpr double kChance = 300;

// How many cells of the largest source there are for each of the field's.
double TermsPerCell(const Case& subject) {
  const uint64_t cells = std::max<uint64_t>(subject.pair.run_field().cells(), 1);
  return std::max(1.0, static_cast<double>(subject.sources.cells) / static_cast<double>(cells));
}

// Half precision is summed in float32.
double SummingEpsilon(const Case& subject) {
  return std::min(subject.pair.precision().epsilon, Traits(ElementType::kFloat32).epsilon);
}

// Nudges to the terms of a long sum mostly vanish in it, while its order of addition does not.
double Allowance(const Case& subject, double spreads) {
  const double summing =
      std::sqrt(TermsPerCell(subject)) * SummingEpsilon(subject) / subject.pair.precision().epsilon;
  return spreads * std::max(subject.sources.excess, 1.0) * std::max(summing, 1.0);
}

bool RestsOnFewCells(const Spread& spread) { return spread.max > 0 && spread.weight < 4; }

double OwnRounding(const Case& subject, double scale) {
  const double epsilon = subject.pair.precision().epsilon;
  const double rounding = scale * std::max(std::min(kChance * epsilon, RoundingLimit(epsilon)),
                                           LongSumRounding(subject));
  if (subject.comparison.interior.compared >= kEnoughCells || subject.spread->max > 0) {
    return rounding;
  }
  // A lone sum that the nudges happened not to move.
  return std::max(rounding, std::min(CancellationNoise(subject), std::sqrt(epsilon) * scale));
}

}  // namespace

// The square root is the cap: a stage may not lose more than half of the digits that were left.
double RoundingLimit(double noise) { return std::min(kGain * noise, std::sqrt(noise)); }

double CancellationNoise(const Case& subject) {
  const Sources& sources = subject.sources;
  return kSubtraction * TermsPerCell(subject) *
         std::max(sources.absolute_noise, subject.pair.precision().epsilon * sources.magnitude);
}

double LongSumRounding(const Case& subject) {
  return std::min(TermsPerCell(subject) / 8 * SummingEpsilon(subject), 1.0 / 32);
}

bool ExceedsSpread(const Case& subject, double scale) {
  const ErrorStats& stats = subject.comparison.interior;
  const Spread& spread = *subject.spread;
  const double epsilon = subject.pair.precision().epsilon;
  // In half precision the multiples must stay well below the field itself.
  const double most = 1 / std::sqrt(epsilon);
  const double usual = Allowance(subject, kSpreads);
  const double overall =
      RestsOnFewCells(spread) ? Allowance(subject, std::min(kChance, most)) : usual;
  if (stats.Rms() > overall * spread.rms || stats.max_abs > kSpreads * overall * spread.max) {
    return true;
  }
  if (stats.compared < kEnoughCells || stats.max_abs <= OwnRounding(subject, scale)) return false;
  // A few noisy cells can hide an error that is in all the others.
  const ArrayPair arrays = ArrayPair::Of(subject.pair);
  const auto beyond_its_spread = [&](const CellPair& cell, double its_spread) {
    return cell.error > usual * std::max(its_spread, epsilon * scale);
  };
  // Cells that jump at a threshold say nothing for those that the nudges moved by a mere ulp.
  const double gross = std::max(subject.sources.excess, 1.0) * RoundingLimit(epsilon) * scale;
  const auto steady_yet_wrong = [&](const CellPair& cell, double its_spread) {
    return its_spread > 0 && its_spread <= kSubtraction * epsilon * cell.magnitude &&
           cell.error > gross;
  };
  return ShareOfCells(arrays, spread, beyond_its_spread) > 0.5 ||
         (stats.max_abs > gross && ShareOfCells(arrays, spread, steady_yet_wrong) > 0.125);
}

bool ExceedsOwnRounding(const Case& subject, double scale) {
  const ErrorStats& stats = subject.comparison.interior;
  if (stats.max_abs > OwnRounding(subject, scale)) return true;
  // Rounding takes both signs, except in a long sum: of the inputs, or over the field itself.
  const double roundings = std::max(
      {kFewRoundings, TermsPerCell(subject), std::sqrt(static_cast<double>(stats.compared))});
  if (!subject.sources.any ||
      stats.max_abs <= roundings * subject.pair.precision().epsilon * scale) {
    return false;
  }
  const ErrorTexture texture = MeasureTexture(ArrayPair::Of(subject.pair), stats);
  return texture.has_enough_cells() && texture.coverage >= 0.125 && std::abs(texture.bias) > 0.9 &&
         !texture.is_proportional();
}

double NoiseLimit(const Case& subject, double scale) {
  const Spread& spread = *subject.spread;
  const double most = 1 / std::sqrt(subject.pair.precision().epsilon);
  const double spreads = RestsOnFewCells(spread) ? std::min(kChance, most) : kSpreads;
  return std::max(OwnRounding(subject, scale), Allowance(subject, spreads) * spread.max);
}

}  // namespace stagescope
