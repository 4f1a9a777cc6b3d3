#pragma once

#include <optional>
#include <vector>

#include "compare/cell_scan.hpp"

namespace stagescope {

// What makes a cell bad, besides NaN, Inf or fill on one side only.
struct Criterion {
  std::optional<Tolerance> tolerance;
  double limit = 0;  // Without a tolerance: the largest error that counts as noise,
  double share = 0;  // unless it is within this share of the cell.
  // In place of those two, where each cell has a limit of its own: the magnitudes and errors of the
  // bad ones, sorted.
  std::shared_ptr<const std::vector<std::pair<double, double>>> listed;

  [[nodiscard]] bool Fails(const CellPair& cell, const Precision& precision) const;
};

struct BadCell {
  Index index;
  double error = 0;  // Infinite for NaN, Inf or fill on one side only.
  Value reference;
  Value run;
};

struct BadCells {
  static constexpr size_t kMostListed = 5;

  uint64_t count = 0;
  Index lowest;  // The corners of their bounding box, both inside it.
  Index highest;
  // How far the deepest of them lies from the nearest edge; 0 if all are on an edge.
  int64_t depth = 0;
  std::vector<BadCell> worst;  // The worst first, and among equals the first in row-major order.

  void Merge(const BadCells& other);
};

BadCells FindBadCells(const ArrayPair& arrays, Region region, const Criterion& criterion);

}  // namespace stagescope
