#include "base/layout.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/limits.hpp"

namespace stagescope {
namespace {

template <size_t kSize>
void CopyLineOf(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step,
                int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + (i * to_step), from + (i * from_step), kSize);
  }
}

void CopyLine(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step,
              int64_t count, size_t size) {
  if (from_step == to_step && from_step == static_cast<int64_t>(size)) {
    std::memcpy(to, from, static_cast<size_t>(count) * size);
    return;
  }
  auto* copy = &CopyLineOf<16>;
  if (size == 1) copy = &CopyLineOf<1>;
  if (size == 2) copy = &CopyLineOf<2>;
  if (size == 4) copy = &CopyLineOf<4>;
  if (size == 8) copy = &CopyLineOf<8>;
  copy(from, from_step, to, to_step, count);
}

// Both sides are dense along their own axis, and `lines` is the source's.
struct Transposition {
  int64_t length;
  int64_t lines;
  int64_t from_step;
  int64_t to_step;
};

// Few enough source rows at a time that one set of the cache holds them, whatever their distance.
template <size_t kSize>
void Transpose(const std::byte* from, std::byte* to, const Transposition& plan) {
  constexpr int64_t kRows = 8;
  constexpr auto kCell = static_cast<int64_t>(kSize);
  constexpr int64_t kLines = 128;
  const auto [length, lines, from_step, to_step] = plan;
  for (int64_t first_line = 0; first_line < lines; first_line += kLines) {
    for (int64_t start = 0; start < length; start += kRows) {
      for (int64_t line = first_line; line < std::min(first_line + kLines, lines); ++line) {
        const std::byte* source = from + (start * from_step) + (line * kCell);
        std::byte* target = to + (start * kCell) + (line * to_step);
        __builtin_prefetch(target + (2 * kRows * kCell), 1, 2);
        __builtin_prefetch(source + ((kRows + (line % kRows)) * from_step), 0, 2);
        if (start + kRows <= length) {
          CopyLineOf<kSize>(source, from_step, target, kCell, kRows);
        } else {
          CopyLineOf<kSize>(source, from_step, target, kCell, length - start);
        }
      }
    }
  }
}

size_t FastestAxis(const Shape& shape, const Shape& strides) {
  size_t fastest = 0;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (shape[fastest] == 1 || std::abs(strides[axis]) < std::abs(strides[fastest])) fastest = axis;
  }
  return fastest;
}

}  // namespace

uint64_t CellCount(const Shape& shape) {
  uint64_t count = 1;
  for (const int64_t extent : shape) count *= static_cast<uint64_t>(extent);
  return count;
}

std::optional<uint64_t> CheckedByteCount(const Shape& shape, size_t element_size) {
  // Empty axes count as 1, so that the strides of an empty array cannot overflow either.
  uint64_t bytes = element_size;
  for (const int64_t extent : shape) {
    const auto counted = static_cast<uint64_t>(std::max<int64_t>(extent, 1));
    if (extent < 0 || counted > kMaxFieldBytes / bytes) return std::nullopt;
    bytes *= counted;
  }
  return CellCount(shape) * element_size;
}

Shape DenseStrides(const Shape& shape, Order order, int64_t element_size) {
  Shape strides(shape.size());
  int64_t stride = element_size;
  for (size_t position = 0; position < shape.size(); ++position) {
    const size_t axis = NthFastestAxis(position, shape.size(), order);
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

bool IsDense(const Shape& shape, const Shape& strides, Order order, int64_t element_size) {
  int64_t stride = element_size;
  for (size_t position = 0; position < shape.size(); ++position) {
    const size_t axis = NthFastestAxis(position, shape.size(), order);
    if (shape[axis] > 1 && strides[axis] != stride) return false;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return true;
}

Order NaturalOrder(const Shape& shape, const Shape& strides) {
  int64_t first = 0;
  int64_t last = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] <= 1 || strides[axis] == 0) continue;
    last = std::abs(strides[axis]);
    if (first == 0) first = last;
  }
  return first < last ? Order::kColumnMajor : Order::kRowMajor;
}

Index Unravel(uint64_t cell, const Shape& shape, Order order) {
  Index index(shape.size());
  for (size_t position = 0; position < shape.size(); ++position) {
    const size_t axis = NthFastestAxis(position, shape.size(), order);
    const auto extent = static_cast<uint64_t>(std::max<int64_t>(shape[axis], 1));
    index[axis] = static_cast<int64_t>(cell % extent);
    cell /= extent;
  }
  return index;
}

int64_t Offset(const Index& index, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

bool Advance(Index& index, const Shape& shape, Order order) {
  for (size_t position = 0; position < shape.size(); ++position) {
    const size_t axis = NthFastestAxis(position, shape.size(), order);
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

OffsetRange OffsetsTouched(const Shape& shape, const Shape& strides) {
  OffsetRange range;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t reach = (shape[axis] - 1) * strides[axis];
    (reach < 0 ? range.lowest : range.highest) += reach;
  }
  return range;
}

void CopyStrided(const StridedArray& from, std::byte* to, const Shape& to_strides) {
  if (CellCount(from.shape) == 0) return;
  if (from.shape.empty()) {
    std::memcpy(to, from.data, from.element_size);
    return;
  }
  const size_t along = FastestAxis(from.shape, to_strides);
  const size_t across = FastestAxis(from.shape, from.strides);
  const int64_t length = from.shape[along];
  const int64_t lines = along == across ? 1 : from.shape[across];
  // Short enough that the cache lines read for one line are still there for the next.
  const int64_t tile = along == across ? length : 32;

  const auto size = static_cast<int64_t>(from.element_size);
  const bool is_transposition = along != across && (size == 4 || size == 8) &&
                                from.strides[across] == size && to_strides[along] == size;

  Shape outer = from.shape;
  outer[along] = outer[across] = 1;
  Index index(outer.size());
  for (bool more = true; more; more = Advance(index, outer, Order::kRowMajor)) {
    const std::byte* source = from.data + Offset(index, from.strides);
    std::byte* target = to + Offset(index, to_strides);
    if (is_transposition) {
      (size == 4 ? Transpose<4>
                 : Transpose<8>)(source, target,
                                 {length, lines, from.strides[along], to_strides[across]});
      continue;
    }
    for (int64_t start = 0; start < length; start += tile) {
      for (int64_t line = 0; line < lines; ++line) {
        CopyLine(source + (start * from.strides[along]) + (line * from.strides[across]),
                 from.strides[along],
                 target + (start * to_strides[along]) + (line * to_strides[across]),
                 to_strides[along], std::min(tile, length - start), from.element_size);
      }
    }
  }
}

void GatherCells(const StridedArray& from, Order order, uint64_t first, uint64_t count,
                 std::byte* to) {
  if (from.shape.empty()) {
    std::memcpy(to, from.data, count * from.element_size);
    return;
  }
  const size_t axis = NthFastestAxis(0, from.shape.size(), order);
  const auto size = static_cast<int64_t>(from.element_size);
  Index index = Unravel(first, from.shape, order);
  for (auto left = static_cast<int64_t>(count); left > 0;) {
    const int64_t length = std::min(left, from.shape[axis] - index[axis]);
    CopyLine(from.data + Offset(index, from.strides), from.strides[axis], to, size, length,
             from.element_size);
    to += length * size;
    left -= length;
    index[axis] += length - 1;
    Advance(index, from.shape, order);
  }
}

}  // namespace stagescope
