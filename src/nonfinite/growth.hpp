#pragma once

#include <array>
#include <optional>
#include <span>

#include "lineage/lineage_graph.hpp"
#include "trace/specials.hpp"

namespace stagescope {

// The special cells that a field has beyond those of some earlier fields.
struct Growth {
  struct Cells {
    uint64_t count = 0;
    std::optional<uint64_t> first;  // Summaries do not always tell.
  };

  std::array<Cells, kSpecialKinds> fresh{};  // Without those in a declared halo.
  uint64_t earlier = 0;                      // The special cells of the earlier fields.
  bool from_values = false;                  // Only then are the members below known.
  bool keeps_earlier = true;
  uint64_t frontier = 0;  // The cells next to an earlier one, and how many of them are fresh.
  uint64_t fresh_on_frontier = 0;

  [[nodiscard]] uint64_t total() const { return fresh[0].count + fresh[1].count + fresh[2].count; }
};

// The shapes of `earlier` broadcast to that of `capture`. With `read_values` it compares cell by
// cell where the trace allows, at one bit of memory for each cell and kind. With `heeds_signs`,
// an Inf does not explain one of the other sign.
Growth MeasureGrowth(const LineageGraph& graph, CaptureId capture, Family family,
                     std::span<const CaptureId> earlier, bool read_values,
                     bool heeds_signs = false);

}  // namespace stagescope
