#include "compare/bad_cells.hpp"

#include <limits>

namespace stagescope {
namespace {

void Widen(BadCells& cells, const Index& lowest, const Index& highest) {
  if (cells.count == 0) {
    cells.lowest = lowest;
    cells.highest = highest;
  }
  for (size_t axis = 0; axis < lowest.size(); ++axis) {
    cells.lowest[axis] = std::min(cells.lowest[axis], lowest[axis]);
    cells.highest[axis] = std::max(cells.highest[axis], highest[axis]);
  }
}

void Rank(std::vector<BadCell>& worst, const Index& index, double error) {
  const auto beaten = [&](const BadCell& cell) {
    return error > cell.error || (error == cell.error && index < cell.index);
  };
  if (worst.size() == BadCells::kMostListed) {
    if (!beaten(worst.back())) return;
    worst.pop_back();
  }
  worst.insert(std::ranges::find_if(worst, beaten), {.index = index, .error = error});
}

// Axes too short to have an inside do not count.
int64_t Depth(const Index& index, const ArrayPair& arrays) {
  int64_t depth = std::numeric_limits<int64_t>::max();
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const HaloWidth width = arrays.halo.empty() ? HaloWidth{} : arrays.halo[axis];
    const int64_t last = arrays.shape()[axis] - width.upper - 1;
    if (last - width.lower < 2) continue;
    depth = std::min({depth, index[axis] - width.lower, last - index[axis]});
  }
  return depth;
}

}  // namespace

bool Criterion::Fails(const CellPair& cell, const Precision& precision) const {
  if (cell.kind != CellKind::kCompared) return cell.kind != CellKind::kSameSpecial;
  if (tolerance) return cell.Exceeds(*tolerance, precision);
  if (listed) return std::ranges::binary_search(*listed, std::pair(cell.magnitude, cell.error));
  return cell.error > std::max(limit, share * cell.magnitude) &&
         !cell.IsFlushedSubnormal(precision);
}

void BadCells::Merge(const BadCells& other) {
  if (other.count == 0) return;
  Widen(*this, other.lowest, other.highest);
  count += other.count;
  depth = std::max(depth, other.depth);
  for (const BadCell& cell : other.worst) Rank(worst, cell.index, cell.error);
}

BadCells FindBadCells(const ArrayPair& arrays, Region region, const Criterion& criterion) {
  const Precision precision = arrays.format.precision();
  const auto visit = [&](BadCells& found, const CellBatch<1>& batch) {
    const auto fails = [&](const CellPair& cell) { return criterion.Fails(cell, precision); };
    if (std::ranges::none_of(batch.cells[0], fails)) return;
    Index index = Unravel(batch.first, arrays.shape(), batch.order);
    for (const CellPair& cell : batch.cells[0]) {
      if (fails(cell)) {
        Widen(found, index, index);
        ++found.count;
        found.depth = std::max(found.depth, Depth(index, arrays));
        Rank(found.worst, index,
             cell.kind == CellKind::kCompared ? cell.error
                                              : std::numeric_limits<double>::infinity());
      }
      Advance(index, arrays.shape(), batch.order);
    }
  };
  auto bad = ScanCells<BadCells, 1>({&arrays}, region, {}, visit, arrays.UnequalTiles());
  const auto to_run_indices = [&](Index& index) {
    for (size_t axis = 0; axis < index.size(); ++axis) index[axis] += arrays.origin[axis];
  };
  for (BadCell& cell : bad.worst) {
    cell.reference = arrays.reference.At(cell.index);
    cell.run = arrays.run.At(cell.index);
    to_run_indices(cell.index);
  }
  to_run_indices(bad.lowest);
  to_run_indices(bad.highest);
  return bad;
}

}  // namespace stagescope
