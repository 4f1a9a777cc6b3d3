#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "trace/trace.hpp"

// Reading arrays in any order, in memory that does not grow with their size.
namespace stagescope {

// A strided selection of a stored array. Strides and the offset count cells.
struct ArrayView {
  std::shared_ptr<const ArrayReader> reader;
  ElementType type = ElementType::kFloat64;
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  // Throws Error if the capture kept no values.
  static ArrayView Of(const Trace& trace, CaptureId capture);
  // The cells start, start + step, ... of one axis.
  [[nodiscard]] ArrayView Sliced(size_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  [[nodiscard]] ArrayView Within(const Box& box) const;
  // As numpy's transpose: axis i of the result is axis `axes[i]` of this.
  [[nodiscard]] ArrayView Permuted(std::span<const size_t> axes) const;
  // The same cells under a shape that differs only in axes of extent 1.
  [[nodiscard]] ArrayView WithUnitAxes(const Shape& wanted) const;
  [[nodiscard]] uint64_t cells() const { return CellCount(shape); }
  [[nodiscard]] Order natural_order() const { return NaturalOrder(shape, strides); }

  // Copies every cell to `out`, densely in `order`.
  void CopyTo(std::byte* out, Order order) const;
  // The same, to memory with these strides in bytes.
  void CopyTo(std::byte* out, const Shape& out_strides) const;
  // Copies cells [first, end), counted in `order`.
  void CopyRange(Order order, uint64_t first, uint64_t end, std::byte* out) const;
  // Passes all cells to `take`, densely in `order`, in pieces that are whole chunks but for the
  // last.
  void Stream(Order order, const std::function<void(std::span<const std::byte>)>& take) const;
  [[nodiscard]] Value At(const Index& index) const;
};

// The few boxes that cells [first, end), counted in `order`, make up, one after another.
std::vector<Box> BoxesOfRange(const Shape& shape, Order order, uint64_t first, uint64_t end);

// The reader whose Read is this function.
template <class Function>
std::shared_ptr<const ArrayReader> ReaderOf(Function read) {
  struct Reader : ArrayReader {
    explicit Reader(Function&& given) : function(std::move(given)) {}
    const std::byte* Read(uint64_t offset, size_t size, Buffer& scratch) const override {
      return function(offset, size, scratch);
    }
    Function function;
  };
  return std::make_shared<Reader>(std::move(read));
}
// Dense values in memory that the caller keeps alive.
std::shared_ptr<const ArrayReader> MemoryReader(const std::byte* data);

// Consecutive cells of several arrays of one shape.
struct Tile {
  uint64_t first = 0;  // Counted in the order of the scan.
  size_t cells = 0;
  std::span<const std::byte* const> data;  // One pointer for each array.
};

// Walks arrays of one shape side by side, on all cores.
class TileScan {
 public:
  // The tiles of a part are visited in order on one thread, so results that are kept by part and
  // merged in order are the same on any number of cores.
  using Visitor = std::function<void(size_t part, const Tile& tile)>;
  using Wanted = std::function<bool(uint64_t first, size_t cells)>;

  // The tiles of a part: more work for each cell is worth sharing out sooner.
  static constexpr size_t kQuickVisitor = 8;
  static constexpr size_t kSlowVisitor = 1;

  explicit TileScan(std::vector<ArrayView> views, size_t tiles_per_part = kQuickVisitor);

  [[nodiscard]] Order order() const { return order_; }
  [[nodiscard]] size_t parts() const { return (cells_ + part_cells_ - 1) / part_cells_; }
  // Whether a tile is one chunk of each array as it is stored, and so has a hash.
  [[nodiscard]] bool tiles_are_chunks() const;
  void Run(const Visitor& visit, const Wanted& wanted = {}) const;

 private:
  std::vector<ArrayView> views_;
  Order order_;
  uint64_t cells_;
  size_t tile_cells_;
  size_t part_cells_;
};

// Of the cells of a view, with the fill value and the order of `field`.
Summary SummaryOf(const ArrayView& view, FieldInfo field);
// The capture's summary, computed from its values if the format keeps none.
Summary SummaryOf(const Trace& trace, CaptureId capture);

}  // namespace stagescope
