#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

// Every constant of the rules. None has a unit, and none depends on the program.
namespace stagescope {

// Fewer cells than this have no pattern to speak of.
inline constexpr uint64_t kEnoughCells = 16;
// What the few operations of one statement do to an error.
inline constexpr double kFewRoundings = 16;
// What a stage of several statements does to it.
inline constexpr double kManyRoundings = kFewRoundings * kFewRoundings;
// A difference of two noisy numbers can be this many times as noisy as either.
inline constexpr double kSubtraction = 4;
// Of a million cells some are this many times their noise, since a few twins can agree by chance.
inline constexpr double kChance = kFewRoundings * kSubtraction;
// An error of this share of a value rivals it, and this share of a field's cells is not rare.
inline constexpr double kRival = 0.125;
// No rounding makes a jump of this share of a value, and no solver stops so far from its goal.
inline constexpr double kJump = kRival / kManyRoundings;
// Signs that agree this well are no accident.
inline constexpr double kOneWay = 0.9;
// The standard errors by which a mean must pass its limit, for thousands of fields to raise no
// alarm.
inline constexpr double kSigmas = 5;
// The mean error that one rounded factor, shared by all cells, can cause: under half of their
// noise.
inline constexpr double kSharedRounding = 0.4;
// In ulp of an increment: a coarser port rounds its constants too, and no twin sees that.
inline constexpr double kCoarseConstants = 512;
// Rounding one way adds up in a long sum, where rounding to nearest cancels, so it is only a bound.
inline constexpr double kOneWayRounding = 64;
// A port's own twins may raise the noise this much: enough for a serial sum in place of a tree, and
// too little for a float in place of a double.
inline constexpr double kPortExcuse = 64;
// How many times the RMS of a jittered run's error a port's may be.
inline constexpr double kSpreads = 8;

// Without twins, the relative error that may follow from one of `noise`: in most cells, and in a
// few. No stage is taken to lose more than half of the digits that were left.
inline double UsualLimit(double noise) {
  return std::min(kManyRoundings * noise, 2 * std::sqrt(noise));
}
inline double PeakLimit(double noise) {
  return std::min(kFewRoundings * kManyRoundings * noise, 2 * std::sqrt(noise));
}

}  // namespace stagescope
