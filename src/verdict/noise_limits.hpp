#pragma once

#include "verdict/ruling.hpp"

// How large rounding can be, by estimate or by measurement. docs/noise.md gives the reasons.
namespace stagescope {

// The most by which a stage is taken to magnify the noise in its sources, when it is not measured.
inline constexpr double kGain = 3000;
// What a few operations do to it: an error this small needs no closer look.
inline constexpr double kFewRoundings = 16;
// A difference of two noisy numbers can be this many times as noisy as either.
inline constexpr double kSubtraction = 4;

// The relative error that counts as rounding after sources whose relative noise is `noise`.
double RoundingLimit(double noise);
// The error that subtracting the sources could leave, or summing them if the field is smaller.
double CancellationNoise(const Case& subject);

// The relative error that the order of addition can make, if the field sums a larger source.
double LongSumRounding(const Case& subject);

// These three need a spread. A bug must exceed both it and the stage's own rounding, which jitter
// underestimates.
bool ExceedsSpread(const Case& subject, double scale);
bool ExceedsOwnRounding(const Case& subject, double scale);
// Roughly the largest error that passes those two.
double NoiseLimit(const Case& subject, double scale);

}  // namespace stagescope
