#include "device/host_copy.hpp"

#include <algorithm>
#include <cstdlib>

namespace stagescope {
namespace {

// Gaps of up to this many times the cells' size are read too, in a single copy.
constexpr uint64_t kMostWaste = 8;
constexpr int64_t kLargestPitch = (int64_t{1} << 31U) - 1;

}  // namespace

bool FitsAllocation(const DeviceArray& array, const FieldInfo& field) {
  const auto [lowest, highest] = OffsetsTouched(field.shape, field.strides);
  return static_cast<uint64_t>(-lowest) <= array.bytes_before &&
         static_cast<uint64_t>(highest) + SizeOf(field.type) <= array.bytes_after;
}

HostCopy::HostCopy(const DeviceArray& array, Stream stream, const FieldInfo& field)
    : array_(array), stream_(stream), field_(field) {
  const auto [lowest, highest] = OffsetsTouched(field.shape, field.strides);
  const uint64_t span = static_cast<uint64_t>(highest - lowest) + SizeOf(field.type);
  data_ = buffer_.Reserve(span) - lowest;
  if (span > kMostWaste * field.bytes()) {
    CopyCells(Direction::kToHost);
  } else {
    BackendFor(array.api)->Copy(array, stream, {lowest, span}, data_ + lowest, Direction::kToHost);
  }
}

void HostCopy::CopyCells(Direction direction) const {
  std::vector<std::pair<int64_t, int64_t>> axes;  // Stride and extent.
  for (size_t axis = 0; axis < field_.shape.size(); ++axis) {
    if (field_.shape[axis] > 1 && field_.strides[axis] != 0) {
      axes.emplace_back(std::abs(field_.strides[axis]), field_.shape[axis]);
    }
  }
  std::ranges::sort(axes);
  Rows rows{.width = SizeOf(field_.type)};
  Shape outer_shape;
  Shape outer_strides;
  for (const auto& [stride, extent] : axes) {
    const auto step = static_cast<uint64_t>(stride);
    if (rows.count == 1 && step == rows.width) {
      rows.width *= static_cast<uint64_t>(extent);
    } else if (rows.count == 1 && step > rows.width && stride <= kLargestPitch) {
      rows.count = static_cast<uint64_t>(extent);
      rows.pitch = step;
    } else if (rows.count > 1 && step == rows.count * rows.pitch) {
      rows.count *= static_cast<uint64_t>(extent);
    } else {
      outer_shape.push_back(extent);
      outer_strides.push_back(stride);
    }
  }
  const int64_t lowest = OffsetsTouched(field_.shape, field_.strides).lowest;
  Index index(outer_shape.size());
  for (bool more = true; more; more = Advance(index, outer_shape, Order::kColumnMajor)) {
    rows.offset = lowest + Offset(index, outer_strides);
    BackendFor(array_.api)->Copy(array_, stream_, rows, data_ + rows.offset, direction);
  }
}

}  // namespace stagescope
