#pragma once

#include "compare/field_pair.hpp"

// Closer looks at a field that has no measured noise. Each reads the arrays again, and covers their
// interior.
namespace stagescope {

// The errors as shares of their cells' sizes. Rounding takes both signs, and owes nothing to the
// value or to the next cell's error.
struct Texture {
  double largest = 0;
  double rms = 0;
  uint64_t cells = 0;  // Whose error is near the largest.
  bool is_one_signed = false;
  bool is_proportional = false;
  bool is_smooth = false;

  [[nodiscard]] bool is_biased() const { return is_one_signed || is_proportional; }
  [[nodiscard]] bool has_shape() const { return is_biased() || is_smooth; }
};
// No cell's size counts as less than `least_size`.
Texture MeasureTexture(const ArrayPair& arrays, const ErrorStats& stats, double least_size);

// What a few lines through the reference show.
struct Sample {
  // The median magnitude, without zeros and the largest, which may be a mask. 0 if there is none.
  double typical = 0;
  // How many times larger it is than its second differences: the factor by which a stencil on it
  // can magnify its rounding. It is 1 for rough data, and 0 for constant or linear data.
  double smoothness = 0;
  // If its values are exact in far fewer bits than their type has, as indices are: their range.
  double exact_range = 0;
};
Sample SampleOf(const ArrayPair& arrays, double scale);

// Whether some cell of `source` has the same two values as the worst cell of `arrays`: the mark of
// an error that was only copied there, by a slice, a gather or a transposition.
bool HoldsWorstCellOf(const ArrayPair& source, const ArrayPair& arrays);

// How many comparisons on an input come out differently in the two runs: of two of its cells with
// each other, or of one with a whole or half number.
uint64_t CountFlippedComparisons(const ArrayPair& arrays);

// Whether at this cell an input is within its error of zero, of a round number or of another input.
bool IsNearTie(std::span<const ArrayPair> inputs, const Index& cell);

// The reference's largest change from `before` to `after` where the run made none, if that
// stands out from the errors of the other cells.
double LargestSkipped(const ArrayPair& before, const ArrayPair& after);

}  // namespace stagescope
