#include "compare/agreement.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "kernels/measure.hpp"

namespace stagescope {

bool AgreeWithin(const ArrayPair& arrays, double noise) {
  const ArrayPair interior = arrays.Interior();
  CellFormat format = interior.format;
  format.reference_type = interior.reference.type;
  if (format.reference_fill) {
    format.reference_fill = format.reference_fill->As(format.reference_type);
  }
  std::atomic<bool> agrees = true;
  std::atomic<bool> compared = false;
  // Most guesses are wrong in their first cells, so a corner is tried before anything large is
  // read.
  ArrayPair corner = interior;
  for (size_t axis = 0; axis < interior.shape().size(); ++axis) {
    corner.reference =
        corner.reference.Sliced(axis, 0, std::min<int64_t>(interior.shape()[axis], 8));
    corner.run = corner.run.Sliced(axis, 0, corner.reference.shape[axis]);
  }
  for (const ArrayPair* part : {&std::as_const(corner), &interior}) {
    if (!agrees) break;
    TileScan({part->reference, part->run})
        .Run(
            [&](size_t /*part*/, const Tile& tile) {
              const ErrorStats stats =
                  MeasureError(format, tile.data[0], tile.data[1], tile.cells, std::nullopt);
              if (stats.max_abs > noise || stats.mismatches() > 0) agrees = false;
              if (stats.compared > 0) compared = true;
            },
            [&](uint64_t, size_t) { return agrees.load(); });
  }
  return agrees && compared;
}

std::optional<std::vector<size_t>> FindPermutation(const ArrayPair& arrays, double noise) {
  constexpr size_t kMostPermutedAxes = 4;
  std::vector<size_t> axes(arrays.reference.shape.size());
  std::iota(axes.begin(), axes.end(), size_t{0});
  if (axes.size() > kMostPermutedAxes) return std::nullopt;
  while (std::ranges::next_permutation(axes).found) {
    ArrayPair permuted = arrays;
    permuted.reference = arrays.reference.Permuted(axes);
    if (permuted.reference.shape == arrays.shape() && AgreeWithin(permuted, noise)) return axes;
  }
  return std::nullopt;
}

}  // namespace stagescope
