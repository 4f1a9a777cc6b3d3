#pragma once

#include <cstdint>

#include "compare/bad_cells.hpp"
#include "compare/field_pair.hpp"
#include "verdict/constants.hpp"
#include "verdict/excess.hpp"
#include "verdict/spread.hpp"

// The rules that decide whether one field's error is rounding. docs/method.md explains them.
namespace stagescope {

// From the best to the worst.
enum class Standing : uint8_t { kIdentical, kEquivalent, kUnjudged, kInherited, kSuspect, kWrong };

inline bool IsBad(Standing standing) { return standing >= Standing::kInherited; }

enum class Reason : uint8_t {
  kPlain,
  kShape,
  kNonFinite,
  kFill,
  kIntegers,
  kTolerance,
  kNarrowed,  // Its type cannot tell the reference's exact values apart.
  kBeyondRounding,
  kBeyondNoise,
  kBiased,  // Within the noise cell by cell, but not in its shape.
  kIncrement,
  kCancellation,  // Large against the field, and small against what it was computed from.
  kAmplified,     // Too large for rounding alone, and within the measured noise.
  kBranchFlipped,
  kFlushed,
  kNoiseRivalsSignal,
  kCannotTell,  // From two traces.
  kHiddenHistory,
  kSummariesOnly,
  kNoInterior,
  kBeyondDigits,  // Of a text, or of float8.
  kFewDigits,
};

struct Ruling {
  Standing standing = Standing::kIdentical;
  Reason reason = Reason::kPlain;
  double scale = 0;  // What the error is measured against.
  double limit = 0;  // The largest error that would have counted as noise.
  // A bad cell's error is above this share of `limit`, and this one of its own magnitude.
  float bad_share = 1;
  float bad_of_cell = 0;
  float steady_share = 1;  // Of the largest error, that of the cells which did not flip.
};

// An input of the call being judged.
struct Operand {
  FieldPair pair;
  double error = 0;
  double scale = 0;
};

// What is known of the values that a field was computed from.
struct Sources {
  bool any = false;
  bool all_equal = true;
  bool bad = false;
  bool unjudged = false;
  double relative_noise = 0;  // The largest among those that passed.
  double absolute_noise = 0;
  double magnitude = 0;
  double least_magnitude = 0;  // Of the smallest array; 0 if there is none.
  uint64_t cells = 0;
  // How many times their own spread their errors are; their outputs may be as far off.
  double excess = 0;
  bool unmeasured = false;  // They differ in a way that no twin's did.

  void Merge(const Sources& other);
  // The one that is least likely to be of an unrelated large field.
  [[nodiscard]] double RelatedMagnitude() const {
    return least_magnitude > 0 ? least_magnitude : magnitude;
  }
};

struct Case {
  FieldPair pair;
  const Comparison& comparison;
  Precision precision;
  std::optional<Tolerance> tolerance;
  Sources sources;
  Sources siblings;  // The outputs of the call so far.
  std::span<const Operand> inputs;
  std::function<double()> scale_elsewhere;  // Of the same field in the reference's other calls.
  const Noise* noise = nullptr;
  const Spread* spread = nullptr;
  Trend trend;                  // Of the same field in the calls that passed.
  bool history_hidden = false;  // Calls that a filter left out may have written it.

  [[nodiscard]] const ErrorStats& stats() const { return comparison.interior; }
  // A quantity that should be zero is nothing beside what it was made from, or was before.
  [[nodiscard]] double SourceScale() const {
    return std::max(sources.RelatedMagnitude(), scale_elsewhere());
  }
  [[nodiscard]] bool IsNegligible(double error) const {
    return error * kManyRoundings < SourceScale();
  }
  // The input that the call updates in place, if any.
  [[nodiscard]] const Operand* Updated() const;
};

struct Outcome {
  Ruling ruling;
  Trend trend;                                       // For the next call.
  std::vector<std::pair<double, double>> bad_cells;  // For Criterion::listed; may be empty.
};

// It reads the arrays, and changes nothing.
Outcome Rule(const Case& subject);

// The two kinds of rule for floating-point values that differ.
Outcome RuleOnNoise(const Case& subject);
Ruling RuleOnTwoTraces(const Case& subject);
// For values that were printed or are float8, so that their last digit hides all other rounding.
Outcome RuleOnDigits(const Case& subject);

}  // namespace stagescope
