#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "compare/field_pair.hpp"

namespace stagescope {

enum class Region : uint8_t { kInterior, kHalo };

// Consecutive cells of one or more pairs of one shape.
template <size_t kPairs>
struct CellBatch {
  uint64_t first;
  Order order;
  std::array<std::span<const CellPair>, kPairs> cells;
};

// Walks a region of the first pair cell by cell, on all cores: the slow look at a field that the
// one fast pass has singled out. `visit(state, batch)` gets a copy of `initial` for each part, and
// those are merged in order with `state.Merge(other)`.
template <class State, size_t kPairs, class Visit>
State ScanCells(const std::array<const ArrayPair*, kPairs>& pairs, Region region,
                const State& initial, Visit visit, const TileScan::Wanted& wanted = {}) {
  std::vector<ArrayView> views;
  for (const ArrayPair* pair : pairs) views.insert(views.end(), {pair->reference, pair->run});
  const TileScan scan(std::move(views));
  std::vector<State> parts(scan.parts(), initial);
  const auto visit_tile = [&](size_t part, const Tile& tile) {
    std::array<std::array<CellPair, kCellBatch>, kPairs> decoded;
    const auto visit_run = [&](size_t start, size_t length, bool in_halo) {
      if (in_halo != (region == Region::kHalo)) return;
      for (size_t at = start; at < start + length; at += kCellBatch) {
        CellBatch<kPairs> batch{tile.first + at, scan.order(), {}};
        for (size_t i = 0; i < kPairs; ++i) {
          const CellFormat& format = pairs[i]->format;
          const std::span cells(decoded[i].data(), std::min(kCellBatch, start + length - at));
          DecodeCells(format, tile.data[2 * i] + (at * SizeOf(format.reference_type)),
                      tile.data[(2 * i) + 1] + (at * SizeOf(format.run_type)), cells);
          batch.cells[i] = cells;
        }
        visit(parts[part], batch);
      }
    };
    SplitAtHalo(pairs[0]->shape(), pairs[0]->halo, scan.order(), tile.first, tile.cells, visit_run);
  };
  scan.Run(visit_tile, wanted);
  State total = initial;
  for (const State& part : parts) total.Merge(part);
  return total;
}

}  // namespace stagescope
