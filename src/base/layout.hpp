#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace stagescope {

// One number per axis: extents, strides or an index.
using Shape = std::vector<int64_t>;
using Index = std::vector<int64_t>;

enum class Order : uint8_t { kRowMajor = 0, kColumnMajor = 1 };

uint64_t CellCount(const Shape& shape);
// None if an extent is negative or the array is over kMaxFieldBytes.
std::optional<uint64_t> CheckedByteCount(const Shape& shape, size_t element_size);

// The axis that comes `position`th when axes are listed from the fastest to the slowest.
inline size_t NthFastestAxis(size_t position, size_t dimensions, Order order) {
  return order == Order::kColumnMajor ? position : dimensions - 1 - position;
}

Shape DenseStrides(const Shape& shape, Order order, int64_t element_size = 1);
// Whether the strides address the same memory as DenseStrides would.
bool IsDense(const Shape& shape, const Shape& strides, Order order, int64_t element_size = 1);
// The order in which memory with these strides is read fastest.
Order NaturalOrder(const Shape& shape, const Shape& strides);

Index Unravel(uint64_t cell, const Shape& shape, Order order);
int64_t Offset(const Index& index, const Shape& strides);
// Steps to the next cell in `order`; false once it has wrapped round to the first.
bool Advance(Index& index, const Shape& shape, Order order);

// The lowest and highest offsets that a non-empty strided array touches.
struct OffsetRange {
  int64_t lowest = 0;
  int64_t highest = 0;
};
OffsetRange OffsetsTouched(const Shape& shape, const Shape& strides);

// A strided array in memory. Strides count bytes.
struct StridedArray {
  const std::byte* data;
  Shape shape;
  Shape strides;
  size_t element_size;
};

// Copies every cell, in tiles when the two sides are laid out differently.
void CopyStrided(const StridedArray& from, std::byte* to, const Shape& to_strides);
// Copies cells [first, first + count), counted in `order`, into consecutive memory.
void GatherCells(const StridedArray& from, Order order, uint64_t first, uint64_t count,
                 std::byte* to);

}  // namespace stagescope
