#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "compare/field_pair.hpp"

// How the errors of a field compare with the noise of its cells.
namespace stagescope {

using Numbers = std::array<double, kCellBatch>;

// The first's values and the second's errors; 0 where either is special. A complex number counts as
// its modulus, with the sign of its real part.
void DecodeErrors(const CellFormat& format, const std::byte* first, const std::byte* second,
                  size_t count, Numbers& values, Numbers& errors);

struct Tally {
  double count = 0;
  double sum = 0;
  double squares = 0;

  void Merge(const Tally& other) {
    *this = {count + other.count, sum + other.sum, squares + other.squares};
  }
  // The size that the mean surely has.
  [[nodiscard]] double SureMean() const;
};

// The errors in units of their noise: signed as they are, by the value, and by the increment; and
// their sizes. It can be summed over calls.
struct Trend {
  std::array<Tally, 3> signed_errors;
  Tally sizes;

  void Merge(const Trend& other);
  // Each is above 1 if rounding cannot explain it.
  [[nodiscard]] double Bias() const;
  [[nodiscard]] double Level() const;
};

// A field's noise, in the shape of its arrays.
struct Noise {
  std::vector<ArrayView> maps;  // Of NoiseCode. The largest counts.
  std::vector<ArrayView> of_port;
  double growth = 1;  // From the precision at which it was measured.
};

struct NoisyField {
  ArrayPair arrays;
  const Noise& noise;
  std::optional<ArrayView> before;  // The reference's input, if the call updates it in place.
  Precision precision;
  double size_of_zero = 0;  // What stands in for the size of a cell that is zero and has no noise.
  double largest_residue = 0;  // That the port's twins may excuse where the reference has 0.
  double small_size = 0;       // A cell below it has at least the next as its noise.
  double noise_of_small = 0;
};

// The four scores are above 1 if rounding cannot explain them.
struct Excess {
  double worst = 0;  // Of one cell.
  double crowd = 0;  // Of several that lie close together.
  double slope = 0;  // With which the error follows the increment.
  Trend trend;

  uint64_t flips = 0;  // Cells that only a twin's jump explains.
  double largest_flip = 0;
  double largest_steady = 0;  // The largest error where nothing flipped.
  uint64_t lost = 0;          // Cells that pass, and whose error or limit rivals their value.
  double largest_lost = 0;
  double largest_moved = 0;  // The largest value that the twins moved.
  double hidden = 0;         // The largest error that would have passed, where noise is small.
  double hidden_anywhere = 0;
  uint64_t loose = 0;  // Cells that `hidden` leaves out.
  bool was_rounded = false;
  // The cells beyond 1, 4 and 16 units of noise.
  struct Outliers {
    static constexpr size_t kMostListed = size_t{1} << 16U;
    uint64_t count = 0;
    double least_error = HUGE_VAL;
    double least_share = HUGE_VAL;                  // Of the cell's magnitude.
    std::vector<std::pair<double, double>> listed;  // Magnitudes and errors, unless too many.

    void Merge(const Outliers& other);
  };
  std::array<Outliers, 3> outliers;
};
Excess MeasureExcess(const NoisyField& field);

}  // namespace stagescope
