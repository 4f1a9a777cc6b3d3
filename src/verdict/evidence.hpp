#pragma once

#include "compare/field_pair.hpp"

// Closer looks at a field whose error is too large to pass at once and too small to fail at once.
// Each reads the arrays again, and covers their interior.
namespace stagescope {

// Fewer cells than this have no pattern to speak of.
inline constexpr uint64_t kEnoughCells = 16;

// Rounding is spread out, takes both signs and is unrelated to the values. Bugs tend to be local,
// one-signed or proportional.
struct ErrorTexture {
  uint64_t cells = 0;
  double coverage = 0;     // The share of cells whose error is within 64 times of the largest.
  double bias = 0;         // The sum of the errors over the sum of their sizes, from -1 to 1.
  double correlation = 0;  // Of the errors with the reference's values, from -1 to 1.
  double continuity = 0;   // The correlation of the errors of neighbouring cells.

  [[nodiscard]] bool has_enough_cells() const { return cells >= kEnoughCells; }
  [[nodiscard]] bool is_proportional() const;
  [[nodiscard]] bool looks_like_rounding() const;
};
ErrorTexture MeasureTexture(const ArrayPair& arrays, const ErrorStats& stats);

// How many times larger the reference is than its second differences: the factor by which a stencil
// on it can magnify its rounding. It is 1 for rough data, and 0 for constant or linear data.
double Smoothness(const ArrayPair& arrays, double scale);

// Whether the reference takes only a few values, of both signs or zero, as the remainders of a
// cancellation do.
bool ReferenceIsResidue(const ArrayPair& arrays);

// The smallest magnitude that programs use as a fill value or a mask.
inline constexpr double kSmallestSentinel = 999;

// The reference's largest magnitude among the cells well below `scale`; `scale` itself unless one
// repeated magnitude stands alone at the top, as an undeclared fill value or a mask does.
double ScaleBelowSentinel(const ArrayPair& arrays, double scale);

// Whether some cell of `source` has the same two values as the worst cell of `arrays`: the mark of
// an error that was only copied there, by a slice, a gather or a transposition.
bool HoldsWorstCellOf(const ArrayPair& source, const ArrayPair& arrays);

// How many comparisons on an input come out differently in the two runs: of two of its cells with
// each other, or of one with a whole or half number.
uint64_t CountFlippedComparisons(const ArrayPair& arrays);

// The change that a call made to a field in place, on each side.
struct Increment {
  double reference_max = 0;
  double reference_rms = 0;
  double error_max = 0;
  double error_rms = 0;
  double largest_skipped = 0;  // The reference's largest change where the run made none.
  bool run_changed = false;
};
Increment MeasureIncrement(const ArrayPair& before, const ArrayPair& after, double scale);

}  // namespace stagescope
