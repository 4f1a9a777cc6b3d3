#include "trace/placement.hpp"

#include <algorithm>

#include "trace/field.hpp"

namespace stagescope {
namespace {

HaloWidth HaloAt(const FieldInfo& field, size_t axis) {
  return field.halo.empty() ? HaloWidth{} : field.halo[axis];
}

int64_t InteriorAt(const FieldInfo& field, size_t axis) {
  return field.shape[axis] - HaloAt(field, axis).lower - HaloAt(field, axis).upper;
}

// The extents that the field covers in the global array.
Shape Coverage(const FieldInfo& field) {
  Shape shape(field.shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = InteriorAt(field, axis);
  if (const auto& blocking = field.placement.blocking) shape[blocking->axis] = blocking->length;
  return OnGlobalAxes(field.placement, shape);
}

size_t GlobalAxis(const Placement& placement, size_t axis) {
  const auto& blocking = placement.blocking;
  return axis - (blocking && blocking->block_axis && *blocking->block_axis < axis ? 1 : 0);
}

bool IsBlockAxis(const Placement& placement, size_t axis) {
  return placement.blocking && placement.blocking->block_axis == axis;
}

std::optional<std::string> BlockingFault(const FieldInfo& field, const Blocking& blocking) {
  const size_t dimensions = field.shape.size();
  if (blocking.axis >= dimensions || blocking.block_axis >= dimensions ||
      blocking.block_axis == blocking.axis) {
    return "its blocked axis and its block axis must be two of its axes";
  }
  if (HaloAt(field, blocking.axis) != HaloWidth{} ||
      (blocking.block_axis && HaloAt(field, *blocking.block_axis) != HaloWidth{})) {
    return "its blocked axis and its block axis cannot have a halo";
  }
  int64_t room = 0;
  if (__builtin_mul_overflow(field.shape[blocking.axis],
                             blocking.block_axis ? field.shape[*blocking.block_axis] : 1, &room) ||
      blocking.length < 0 || blocking.length > room) {
    return "its valid length " + std::to_string(blocking.length) +
           " does not fit the blocks of its shape " + IndexText(field.shape);
  }
  return std::nullopt;
}

}  // namespace

Box Box::Meet(const Box& other) const {
  Box common = *this;
  for (size_t axis = 0; axis < start.size(); ++axis) {
    common.start[axis] = std::max(start[axis], other.start[axis]);
    const int64_t end = std::min(start[axis] + shape[axis], other.start[axis] + other.shape[axis]);
    common.shape[axis] = std::max<int64_t>(end - common.start[axis], 0);
  }
  return common;
}

bool Box::Meets(const Box& other) const {
  for (size_t axis = 0; axis < start.size(); ++axis) {
    if (std::max(start[axis], other.start[axis]) >=
        std::min(start[axis] + shape[axis], other.start[axis] + other.shape[axis])) {
      return false;
    }
  }
  return true;
}

bool Box::Holds(const Index& cell) const { return Meets({cell, Shape(cell.size(), 1)}); }

std::optional<std::string> PlacementFault(const FieldInfo& field) {
  const auto& [global_shape, start, blocking] = field.placement;
  if (blocking) {
    if (auto fault = BlockingFault(field, *blocking)) return fault;
  }
  if (global_shape.empty() && start.empty()) return std::nullopt;
  const Shape coverage = Coverage(field);
  if (global_shape.size() != coverage.size() || start.size() != coverage.size()) {
    return "its global shape and its global start need " + std::to_string(coverage.size()) +
           " entries each";
  }
  if (!CheckedByteCount(global_shape, SizeOf(field.type))) {
    return "its global shape " + IndexText(global_shape) +
           " is negative, or over the limit of 1 TiB";
  }
  for (size_t axis = 0; axis < start.size(); ++axis) {
    if (start[axis] < 0 || coverage[axis] > global_shape[axis] - start[axis]) {
      return "its " + IndexText(coverage) + " cells from " + IndexText(start) +
             " on reach outside the global shape " + IndexText(global_shape) +
             "; declare its halo, or its valid length if it is padded";
    }
  }
  return std::nullopt;
}

Shape GlobalShape(const FieldInfo& field) {
  return field.placement.global_shape.empty() ? Coverage(field) : field.placement.global_shape;
}

std::vector<Patch> PatchesOf(const FieldInfo& field, bool with_halo) {
  const Placement& placement = field.placement;
  const Shape global_shape = GlobalShape(field);
  Box local{Index(field.shape.size()), field.shape};
  for (size_t axis = 0; axis < local.shape.size(); ++axis) {
    if (IsBlockAxis(placement, axis)) {
      local.shape[axis] = 1;
      continue;
    }
    const size_t along = GlobalAxis(placement, axis);
    const int64_t start = placement.start.empty() ? 0 : placement.start[along];
    const auto [lower, upper] = HaloAt(field, axis);
    const int64_t interior = InteriorAt(field, axis);
    const int64_t before = with_halo ? std::min(lower, start) : 0;
    const int64_t after =
        with_halo ? std::clamp<int64_t>(global_shape[along] - start - interior, 0, upper) : 0;
    local.start[axis] = lower - before;
    local.shape[axis] = before + interior + after;
  }
  std::vector<Patch> patches;
  const auto add = [&] {
    patches.push_back(
        {{GlobalIndex(field, local.start), OnGlobalAxes(placement, local.shape)}, local});
  };
  if (CellCount(local.shape) == 0) return patches;
  if (!placement.blocking) {
    add();
    return patches;
  }
  const auto [axis, block_axis, length] = *placement.blocking;
  for (int64_t done = 0; done < length; done += field.shape[axis]) {
    local.shape[axis] = std::min(field.shape[axis], length - done);
    if (block_axis) local.start[*block_axis] = done / field.shape[axis];
    add();
  }
  return patches;
}

Index GlobalIndex(const FieldInfo& field, const Index& local) {
  const Placement& placement = field.placement;
  Index index = local;
  for (size_t axis = 0; axis < index.size(); ++axis) index[axis] -= HaloAt(field, axis).lower;
  if (const auto& blocking = placement.blocking; blocking && blocking->block_axis) {
    index[blocking->axis] += local[*blocking->block_axis] * field.shape[blocking->axis];
  }
  index = OnGlobalAxes(placement, index);
  for (size_t axis = 0; axis < placement.start.size(); ++axis) index[axis] += placement.start[axis];
  return index;
}

Index LocalIndex(const FieldInfo& field, const Patch& patch, const Index& global) {
  Index index = patch.local.start;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (IsBlockAxis(field.placement, axis)) continue;
    const size_t along = GlobalAxis(field.placement, axis);
    index[axis] += global[along] - patch.global.start[along];
  }
  return index;
}

}  // namespace stagescope
