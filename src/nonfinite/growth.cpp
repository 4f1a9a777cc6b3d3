#include "nonfinite/growth.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "trace/view.hpp"

namespace stagescope {
namespace {

constexpr uint64_t kMostCellsRead = uint64_t{1} << 31U;

// A set of row-major positions.
class CellSet {
 public:
  explicit CellSet(uint64_t cells) : words_((cells + 63) / 64) {}

  // Thread-safe.
  void Insert(uint64_t cell) {
    __atomic_fetch_or(&words_[cell / 64], uint64_t{1} << (cell % 64), __ATOMIC_RELAXED);
  }
  [[nodiscard]] bool Has(uint64_t cell) const {
    return ((words_[cell / 64] >> (cell % 64)) & 1U) != 0;
  }
  template <class Visit>
  void ForEach(Visit visit) const {
    for (size_t word = 0; word < words_.size(); ++word) {
      for (uint64_t bits = words_[word]; bits != 0; bits &= bits - 1) {
        visit((64 * word) + static_cast<uint64_t>(std::countr_zero(bits)));
      }
    }
  }

 private:
  std::vector<uint64_t> words_;
};

// Calls `visit(kind, position)`, on any thread, for the special cells of a capture once it is
// broadcast to `shape`.
template <class Visit>
void VisitSpecials(const Trace& trace, CaptureId capture, const Shape& shape, Visit visit) {
  const ArrayView view = ArrayView::Of(trace, capture);
  const size_t added_axes = shape.size() - view.shape.size();
  const Shape strides = DenseStrides(shape, Order::kRowMajor);
  const Shape own_strides(strides.begin() + static_cast<ptrdiff_t>(added_axes), strides.end());
  Shape repeats = shape;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    repeats[added_axes + axis] /= view.shape[axis];
  }
  const TileScan scan({view});
  const size_t size = SizeOf(view.type);
  scan.Run([&](size_t /*part*/, const Tile& tile) {
    constexpr size_t kBlock = 256;
    Index repeat(shape.size());
    for (size_t start = 0; start < tile.cells; start += kBlock) {
      const size_t cells = std::min(kBlock, tile.cells - start);
      const std::byte* data = tile.data[0] + (start * size);
      if (Summarize(view.type, data, cells, std::nullopt).ordinary == cells) continue;
      Index index = Unravel(tile.first + start, view.shape, scan.order());
      for (size_t i = 0; i < cells; ++i, Advance(index, view.shape, scan.order())) {
        const auto kind = Classify(Value::Load(view.type, data + (i * size)));
        if (!kind) continue;
        do {
          visit(*kind, static_cast<uint64_t>(Offset(index, own_strides) + Offset(repeat, strides)));
        } while (Advance(repeat, repeats, Order::kRowMajor));
      }
    }
  });
}

// The cells one step from a cell of `cells` along an axis.
CellSet Neighbours(const CellSet& cells, const Shape& shape) {
  CellSet neighbours(CellCount(shape));
  const Shape strides = DenseStrides(shape, Order::kRowMajor);
  cells.ForEach([&](uint64_t cell) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto stride = static_cast<uint64_t>(strides[axis]);
      const auto extent = static_cast<uint64_t>(shape[axis]);
      const uint64_t at = cell / stride % extent;
      if (at > 0 && !cells.Has(cell - stride)) neighbours.Insert(cell - stride);
      if (at + 1 < extent && !cells.Has(cell + stride)) neighbours.Insert(cell + stride);
    }
  });
  return neighbours;
}

Growth GrowthFromValues(const Trace& trace, CaptureId capture, Family family,
                        std::span<const CaptureId> earlier, bool heeds_signs) {
  const FieldInfo& field = trace.FieldOf(capture);
  CellSet before(field.cells());
  std::array signs_before = {CellSet(heeds_signs ? field.cells() : 0),
                             CellSet(heeds_signs ? field.cells() : 0)};
  CellSet now(field.cells());
  CellSet negative(family == kInfFamily ? field.cells() : 0);
  for (const CaptureId source : earlier) {
    VisitSpecials(trace, source, field.shape, [&](Special kind, uint64_t cell) {
      if (FamilyOf(kind) == family) before.Insert(cell);
      if (heeds_signs && kind != kNan) signs_before[kind == kNegativeInf].Insert(cell);
    });
  }
  VisitSpecials(trace, capture, field.shape, [&](Special kind, uint64_t cell) {
    if (FamilyOf(kind) != family) return;
    now.Insert(cell);
    if (kind == kNegativeInf) negative.Insert(cell);
  });

  Growth growth{.from_values = true};
  before.ForEach([&](uint64_t cell) {
    ++growth.earlier;
    growth.keeps_earlier = growth.keeps_earlier && now.Has(cell);
  });
  const auto is_turned = [&](uint64_t cell) {
    return heeds_signs && before.Has(cell) && !signs_before[negative.Has(cell)].Has(cell);
  };
  // A mask that is negated turns in every cell.
  uint64_t turned = 0;
  now.ForEach([&](uint64_t cell) { turned += is_turned(cell); });
  now.ForEach([&](uint64_t cell) {
    if (before.Has(cell) && (!is_turned(cell) || turned == growth.earlier)) return;
    if (!field.halo.empty() && InHalo(field, Unravel(cell, field.shape, Order::kRowMajor))) return;
    Special kind = kNan;
    if (family == kInfFamily) kind = negative.Has(cell) ? kNegativeInf : kPositiveInf;
    if (growth.fresh[kind].count++ == 0) growth.fresh[kind].first = cell;
  });
  if (growth.total() == 0) return growth;
  Neighbours(before, field.shape).ForEach([&](uint64_t cell) {
    ++growth.frontier;
    growth.fresh_on_frontier += now.Has(cell);
  });
  return growth;
}

Growth GrowthFromSummaries(const LineageGraph& graph, CaptureId capture, Family family,
                           std::span<const CaptureId> earlier, bool heeds_signs) {
  const FieldInfo& field = graph.trace().FieldOf(capture);
  const Summary& summary = graph.SummaryOf(capture);
  const auto [count, first] = CellsOf(summary, family);
  Growth growth;
  std::array<uint64_t, kSpecialKinds> before{};
  uint64_t first_before = ~uint64_t{0};
  // Fields with the same count and first cell are taken to have the same cells.
  std::set<std::pair<uint64_t, uint64_t>> patterns;
  for (const CaptureId source : earlier) {
    const Summary& other = graph.SummaryOf(source);
    const uint64_t factor = BroadcastFactor(graph.trace().FieldOf(source).shape, field.shape);
    const auto cells = CellsOf(other, family);
    if (cells.count == 0 || !patterns.emplace(cells.count * factor, cells.first).second) continue;
    growth.earlier += cells.count * factor;
    first_before = std::min(first_before, factor == 1 ? cells.first : 0);
    for (size_t kind = 0; kind < kSpecialKinds; ++kind) {
      before[kind] += other.special[kind].count * factor;
    }
  }
  uint64_t explained = growth.earlier;
  if (first == 0 && count >= HaloCells(field) && HaloCells(field) > explained) {
    explained = HaloCells(field);
    first_before = 0;
    before[summary.special[kNegativeInf].count >= explained ? kNegativeInf : kPositiveInf] =
        before[kNan] = explained;
  }
  uint64_t unexplained = count - std::min(count, explained);
  for (const Special kind : {kPositiveInf, kNegativeInf}) {
    const uint64_t own = summary.special[kind].count;
    if (heeds_signs && before[kind] == 0 && own < count) unexplained = std::max(unexplained, own);
  }
  for (const Special kind : {kNan, kPositiveInf, kNegativeInf}) {
    const auto& cells = summary.special[kind];
    if (FamilyOf(kind) != family || cells.count <= before[kind]) continue;
    growth.fresh[kind].count = std::min(cells.count - before[kind], unexplained);
    unexplained -= growth.fresh[kind].count;
    if (before[kind] == 0 || cells.first < first_before) growth.fresh[kind].first = cells.first;
  }
  return growth;
}

}  // namespace

Growth MeasureGrowth(const LineageGraph& graph, CaptureId capture, Family family,
                     std::span<const CaptureId> earlier, bool read_values, bool heeds_signs) {
  const Trace& trace = graph.trace();
  const FieldInfo& field = trace.FieldOf(capture);
  const auto has_values = [&](CaptureId id) { return trace.captures()[id].has_values; };
  heeds_signs = heeds_signs && family == kInfFamily;
  const bool summaries_suffice = earlier.empty() && field.halo.empty();
  return read_values && !summaries_suffice && field.cells() <= kMostCellsRead &&
                 has_values(capture) && std::ranges::all_of(earlier, has_values)
             ? GrowthFromValues(trace, capture, family, earlier, heeds_signs)
             : GrowthFromSummaries(graph, capture, family, earlier, heeds_signs);
}

}  // namespace stagescope
