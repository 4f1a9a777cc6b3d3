#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/layout.hpp"

// Where the cells of a field lie in an array that ranks or blocks share.
namespace stagescope {

struct FieldInfo;

// An axis that holds one block at a time, of which the last may be padded.
struct Blocking {
  uint32_t axis = 0;
  std::optional<uint32_t> block_axis;  // Counts the blocks; none if the field is one block.
  int64_t length = 0;                  // The cells along `axis`, in all blocks, without padding.

  bool operator==(const Blocking&) const = default;
};

// The lists have no entry for a block axis. They are empty if the field is the whole array.
struct Placement {
  Shape global_shape;
  Index start;  // Of the first cell that is not halo.
  std::optional<Blocking> blocking;

  [[nodiscard]] bool empty() const { return global_shape.empty() && !blocking; }
  bool operator==(const Placement&) const = default;
};

struct Box {
  Index start;
  Shape shape;

  // With an extent of 0 if they do not meet.
  [[nodiscard]] Box Meet(const Box& other) const;
  [[nodiscard]] bool Meets(const Box& other) const;
  [[nodiscard]] bool Holds(const Index& cell) const;
  bool operator==(const Box&) const = default;
};

// Cells that are adjacent both in a field and in the global array.
struct Patch {
  Box global;
  Box local;  // On the field's own axes, with an extent of 1 on a block axis.
};

std::optional<std::string> PlacementFault(const FieldInfo& field);
// These take any field without a fault: one with no placement is the whole array.
Shape GlobalShape(const FieldInfo& field);
// A field's list, without the entry of its block axis.
template <class Item>
std::vector<Item> OnGlobalAxes(const Placement& placement, std::vector<Item> list) {
  if (!list.empty() && placement.blocking && placement.blocking->block_axis) {
    list.erase(list.begin() + *placement.blocking->block_axis);
  }
  return list;
}
// Its cells without halo and padding, or with as much of the halo as lies in the global array.
std::vector<Patch> PatchesOf(const FieldInfo& field, bool with_halo = false);
// A halo cell may lie outside the global array.
Index GlobalIndex(const FieldInfo& field, const Index& local);
Index LocalIndex(const FieldInfo& field, const Patch& patch, const Index& global);

}  // namespace stagescope
