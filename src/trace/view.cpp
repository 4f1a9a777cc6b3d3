#include "trace/view.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

// An array in another order than the scan is rearranged this much at a time.
constexpr uint64_t kWindowBytes = uint64_t{128} << 20U;
constexpr uint64_t kPieceBytes = uint64_t{4} << 20U;

// Part of a view, and where its first cell goes.
struct Piece {
  ArrayView view;
  std::byte* out;
};

// Splits a view until each piece is one read of moderate size that is mostly wanted.
void SplitForReading(const Piece& whole, const Shape& out_strides, std::vector<Piece>& pieces) {
  std::vector<Piece> waiting = {whole};
  while (!waiting.empty()) {
    const Piece piece = std::move(waiting.back());
    waiting.pop_back();
    const ArrayView& view = piece.view;
    const auto [lowest, highest] = OffsetsTouched(view.shape, view.strides);
    const uint64_t span = static_cast<uint64_t>(highest - lowest + 1) * SizeOf(view.type);
    size_t axis = 0;
    int64_t widest = 0;
    for (size_t i = 0; i < view.shape.size(); ++i) {
      if (view.shape[i] > 1 && std::abs(view.strides[i]) > widest) {
        axis = i;
        widest = std::abs(view.strides[i]);
      }
    }
    const bool skips_chunks = static_cast<uint64_t>(widest) * SizeOf(view.type) > 2 * kChunkBytes &&
                              span > 4 * view.cells() * SizeOf(view.type);
    if (span <= kPieceBytes && !skips_chunks) {
      pieces.push_back(piece);
      continue;
    }
    const int64_t half = view.shape[axis] / 2;
    waiting.push_back(
        {view.Sliced(axis, half, view.shape[axis] - half), piece.out + (half * out_strides[axis])});
    waiting.push_back({view.Sliced(axis, 0, half), piece.out});
  }
}

size_t TileCells(const std::vector<ArrayView>& views) {
  size_t narrowest = SizeOf(views.front().type);
  for (const ArrayView& view : views) narrowest = std::min(narrowest, SizeOf(view.type));
  return kChunkBytes / narrowest;
}

}  // namespace

std::vector<Box> BoxesOfRange(const Shape& shape, Order order, uint64_t first, uint64_t end) {
  const size_t dimensions = shape.size();
  const Shape steps = DenseStrides(shape, order);
  std::vector<Box> boxes;
  while (first < end) {
    Box box{Unravel(first, shape, order), shape};
    for (size_t position = dimensions; position-- > 0;) {
      const size_t axis = NthFastestAxis(position, dimensions, order);
      const auto step = static_cast<uint64_t>(steps[axis]);
      const bool whole_slabs = first % step == 0 && end - first >= step;
      box.shape[axis] = whole_slabs ? std::min(static_cast<int64_t>((end - first) / step),
                                               shape[axis] - box.start[axis])
                                    : 1;
      if (whole_slabs) break;
    }
    first += CellCount(box.shape);
    boxes.push_back(std::move(box));
  }
  return boxes;
}

ArrayView ArrayView::Within(const Box& box) const {
  return {reader, type, box.shape, strides, offset + Offset(box.start, strides)};
}

void ArrayView::CopyRange(Order order, uint64_t first, uint64_t end, std::byte* out) const {
  for (const Box& box : BoxesOfRange(shape, order, first, end)) {
    Within(box).CopyTo(out, order);
    out += CellCount(box.shape) * SizeOf(type);
  }
}

void ArrayView::Stream(Order order,
                       const std::function<void(std::span<const std::byte>)>& take) const {
  const size_t size = SizeOf(type);
  const bool is_dense = IsDense(shape, strides, order);
  const uint64_t step = (is_dense ? kPieceBytes : kWindowBytes / 2) / size;
  Buffer scratch;
  for (uint64_t first = 0; first < cells(); first += step) {
    const uint64_t count = std::min(step, cells() - first);
    if (is_dense) {
      take({reader->Read((static_cast<uint64_t>(offset) + first) * size, count * size, scratch),
            count * size});
      continue;
    }
    std::byte* window = scratch.Reserve(count * size);
    CopyRange(order, first, first + count, window);
    take({window, count * size});
  }
}

ArrayView ArrayView::Of(const Trace& trace, CaptureId capture) {
  const FieldInfo& field = trace.FieldOf(capture);
  if (!trace.captures()[capture].has_values) {
    throw Error(Quoted(trace.path) + " keeps only a summary of " + Quoted(field.name) +
                ". Record with --level full to keep its values");
  }
  return trace.store->View(trace, trace.captures()[capture]);
}

ArrayView ArrayStore::View(const Trace& trace, const Capture& capture) const {
  const FieldInfo& field = trace.fields()[capture.field];
  return {Open(trace, capture), field.type, field.shape, DenseStrides(field.shape, field.order), 0};
}

ArrayView ArrayView::Permuted(std::span<const size_t> axes) const {
  ArrayView permuted = *this;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    permuted.shape[axis] = shape[axes[axis]];
    permuted.strides[axis] = strides[axes[axis]];
  }
  return permuted;
}

ArrayView ArrayView::Sliced(size_t axis, int64_t start, int64_t count, int64_t step) const {
  ArrayView slice = *this;
  slice.offset += start * strides[axis];
  slice.shape[axis] = count;
  slice.strides[axis] *= count > 1 ? step : 1;
  return slice;
}

ArrayView ArrayView::WithUnitAxes(const Shape& wanted) const {
  ArrayView reshaped = *this;
  reshaped.shape = wanted;
  reshaped.strides.assign(wanted.size(), 0);
  size_t from = 0;
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    if (wanted[axis] == 1) continue;
    while (shape[from] == 1) ++from;
    reshaped.strides[axis] = strides[from++];
  }
  return reshaped;
}

void ArrayView::CopyTo(std::byte* out, Order order) const {
  CopyTo(out, DenseStrides(shape, order, static_cast<int64_t>(SizeOf(type))));
}

void ArrayView::CopyTo(std::byte* out, const Shape& out_strides) const {
  if (cells() == 0) return;
  const auto size = static_cast<int64_t>(SizeOf(type));
  std::vector<Piece> pieces;
  SplitForReading({*this, out}, out_strides, pieces);
  ParallelFor(pieces.size(), [&](size_t i) {
    // Taken for the time of the read, since a reader may itself copy from other views.
    auto& spare = OfThisThread<Buffer>([] {});
    Buffer scratch = std::exchange(spare, {});
    const ArrayView& view = pieces[i].view;
    const auto [lowest, highest] = OffsetsTouched(view.shape, view.strides);
    const std::byte* data =
        reader->Read(static_cast<uint64_t>((view.offset + lowest) * size),
                     static_cast<size_t>((highest - lowest + 1) * size), scratch);
    StridedArray from{data - (lowest * size), view.shape, view.strides, SizeOf(type)};
    for (int64_t& stride : from.strides) stride *= size;
    CopyStrided(from, pieces[i].out, out_strides);
    spare = std::move(scratch);
  });
}

Value ArrayView::At(const Index& index) const {
  Buffer scratch;
  const auto cell = static_cast<uint64_t>(offset + Offset(index, strides));
  return Value::Load(type, reader->Read(cell * SizeOf(type), SizeOf(type), scratch));
}

std::shared_ptr<const ArrayReader> MemoryReader(const std::byte* data) {
  return ReaderOf([data](uint64_t offset, size_t, Buffer&) { return data + offset; });
}

TileScan::TileScan(std::vector<ArrayView> views, size_t tiles_per_part)
    : views_(std::move(views)),
      order_(views_.front().natural_order()),
      cells_(views_.front().cells()),
      tile_cells_(TileCells(views_)),
      part_cells_(tiles_per_part * tile_cells_) {}

bool TileScan::tiles_are_chunks() const {
  return std::ranges::all_of(views_, [&](const ArrayView& view) {
    return view.type == views_.front().type && view.offset == 0 &&
           IsDense(view.shape, view.strides, order_) &&
           view.reader->chunks().size() == (cells_ + tile_cells_ - 1) / tile_cells_;
  });
}

void TileScan::Run(const Visitor& visit, const Wanted& wanted) const {
  std::vector<bool> rearranged;
  uint64_t window_bytes_per_part = 0;
  // Only another order needs large windows, and small ones stay in the cache.
  uint64_t window_bytes = std::min(2 * kPieceBytes * WorkerCount(), kWindowBytes);
  for (const ArrayView& view : views_) {
    rearranged.push_back(!IsDense(view.shape, view.strides, order_) ||
                         view.reader->wants_large_reads());
    if (!IsDense(view.shape, view.strides, order_)) window_bytes = kWindowBytes;
    if (rearranged.back()) window_bytes_per_part += part_cells_ * SizeOf(view.type);
  }
  const uint64_t window_cells =
      window_bytes_per_part == 0
          ? cells_
          : std::max<uint64_t>(window_bytes / window_bytes_per_part, 1) * part_cells_;
  // Fresh pages cost as much as the rearranging itself, so a thread keeps its windows.
  auto& spare_windows = OfThisThread<std::vector<Buffer>>([] {});
  std::vector<Buffer> windows = std::exchange(spare_windows, {});
  windows.resize(std::max(windows.size(), views_.size()));
  std::vector<std::byte*> window_data(views_.size());
  for (uint64_t start = 0; start < cells_; start += window_cells) {
    const uint64_t end = std::min(start + window_cells, cells_);
    for (size_t i = 0; i < views_.size(); ++i) {
      if (!rearranged[i]) continue;
      window_data[i] = windows[i].Reserve((end - start) * SizeOf(views_[i].type));
      views_[i].CopyRange(order_, start, end, window_data[i]);
    }
    ParallelFor((end - start + part_cells_ - 1) / part_cells_, [&](size_t part) {
      auto& scratch = OfThisThread<std::vector<Buffer>>([] {});
      if (scratch.size() < views_.size()) scratch.resize(views_.size());
      std::vector<const std::byte*> data(views_.size());
      const uint64_t part_start = start + (part * part_cells_);
      for (uint64_t first = part_start; first < std::min(part_start + part_cells_, end);
           first += tile_cells_) {
        const size_t cells = std::min<uint64_t>(tile_cells_, end - first);
        if (wanted && !wanted(first, cells)) continue;
        for (size_t i = 0; i < views_.size(); ++i) {
          const ArrayView& view = views_[i];
          const size_t size = SizeOf(view.type);
          data[i] = rearranged[i]
                        ? window_data[i] + ((first - start) * size)
                        : view.reader->Read((static_cast<uint64_t>(view.offset) + first) * size,
                                            cells * size, scratch[i]);
        }
        visit(part_start / part_cells_, Tile{first, cells, data});
      }
    });
  }
  const uint64_t used = std::min(cells_, window_cells) / part_cells_ * window_bytes_per_part;
  if (used <= kWindowBytes / 4) spare_windows = std::move(windows);
}

Summary SummaryOf(const Trace& trace, CaptureId capture) {
  if (trace.captures()[capture].has_summary) return trace.DetailsOf(capture).summary;
  return SummaryOf(ArrayView::Of(trace, capture), trace.FieldOf(capture));
}

Summary SummaryOf(const ArrayView& view, FieldInfo field) {
  field.shape = view.shape;
  SummaryBuilder builder(field);
  view.Stream(field.order, [&](std::span<const std::byte> bytes) {
    for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
      builder.Add(&bytes[at], std::min(kChunkBytes, bytes.size() - at));
    }
  });
  return builder.Finish();
}

}  // namespace stagescope
