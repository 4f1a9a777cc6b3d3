#pragma once

#include <cstdint>

#include "compare/field_pair.hpp"
#include "verdict/spread.hpp"

// The rules that decide whether one field's error is rounding. docs/noise.md explains them.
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
  kBeyondRounding,
  kIncrement,
  kCancellation,  // Large against the field, and small against what it was computed from.
  kSummariesOnly,
  kNoiseRivalsSignal,
  kSentinel,
  kHiddenHistory,
  kBeyondNoise,  // Beyond the spread that the noise runs measured.
  kAmplified,    // Too large for rounding alone, and within that spread.
  kNearMiss,     // Beyond that spread, and just within what a stage's own rounding may be.
  kBranchFlipped,
  kFlushed,
  kBorrowedScale,
  kNoInterior,
  kLongSum,
  kDrift,  // One-signed, and grown over many calls beyond what their rounding could add up to.
};

struct Ruling {
  Standing standing = Standing::kIdentical;
  Reason reason = Reason::kPlain;
  double scale = 0;  // What the error is measured against.
  double limit = 0;  // The largest error that would have counted as noise.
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
  uint64_t unmeasured_cells =
      0;  // Of the largest that differs, though the noise runs did not move it.

  void Merge(const Sources& other);
};

struct Case {
  FieldPair pair;
  const Comparison& comparison;
  std::optional<Tolerance> tolerance;
  Sources sources;
  std::span<const Operand> inputs;
  std::function<double()> scale_elsewhere;  // Of the same field in the reference's other calls.
  uint64_t fields_before = 0;
  const Spread* spread = nullptr;
  bool history_hidden = false;  // Calls that a filter left out may have written it.
  bool inputs_equal = false;    // Even if there are no sources.
};

Ruling Rule(const Case& subject);

}  // namespace stagescope
