#include "server/cell_views.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>

#include "base/enum_words.hpp"
#include "base/transformed.hpp"

namespace stagescope {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double Shown(const Value& value) {
  return IsComplex(value.type) && !std::isnan(value.Real() + value.Imaginary())
             ? std::hypot(value.Real(), value.Imaginary())
             : value.Real() + (0 * value.Imaginary());
}

bool IsFill(const Value& value, const std::optional<Value>& fill) {
  return fill && value.Real() == fill->Real() && value.Imaginary() == fill->Imaginary();
}

bool IsHaloCell(const ArrayPair& arrays, const Index& index) {
  for (size_t axis = 0; axis < arrays.halo.size(); ++axis) {
    const HaloWidth& halo = arrays.halo[axis];
    if (index[axis] < halo.lower || index[axis] >= arrays.shape()[axis] - halo.upper) return true;
  }
  return false;
}

// Without `is_halo`, which needs the index.
ViewedCell View(const ViewedField& field, const Precision& precision, const CellPair& pair,
                const std::byte* reference, const std::byte* run) {
  const CellFormat& format = field.arrays.format;
  if (pair.kind == CellKind::kCompared) {
    return {.reference = IsComplex(format.reference_type) ? pair.magnitude : pair.reference,
            .run = IsComplex(format.run_type) ? pair.RunMagnitude() : pair.run,
            .error = pair.error,
            .is_bad = field.criterion && pair.error > 0 && field.criterion->Fails(pair, precision)};
  }
  const Value first = Value::Load(format.reference_type, reference);
  const Value second = Value::Load(format.run_type, run);
  const bool differs = pair.kind != CellKind::kSameSpecial;
  return {.reference = Shown(first),
          .run = Shown(second),
          .error = differs ? kInfinity : 0,
          .reference_is_fill = IsFill(first, format.reference_fill),
          .run_is_fill = IsFill(second, format.run_fill),
          .is_bad = differs && field.criterion};
}

// `visit` gets each cell with its position in the tile.
template <class Visit>
void ForEachCell(const ViewedField& field, const Tile& tile, bool only_unequal, Visit visit) {
  const CellFormat& format = field.arrays.format;
  const size_t reference_size = SizeOf(format.reference_type);
  const size_t run_size = SizeOf(format.run_type);
  const bool bits_tell = only_unequal && format.reference_type == format.run_type &&
                         format.reference_fill == format.run_fill;
  const Precision precision = format.precision();
  std::array<CellPair, kCellBatch> pairs{};
  for (size_t first = 0; first < tile.cells; first += kCellBatch) {
    const size_t count = std::min(kCellBatch, tile.cells - first);
    const std::byte* reference = tile.data[0] + (first * reference_size);
    const std::byte* run = tile.data[1] + (first * run_size);
    if (bits_tell && std::memcmp(reference, run, count * run_size) == 0) continue;
    DecodeCells(format, reference, run, std::span(pairs).first(count));
    for (size_t i = 0; i < count; ++i) {
      ViewedCell cell =
          View(field, precision, pairs[i], reference + (i * reference_size), run + (i * run_size));
      if (!only_unequal || cell.error > 0) visit(first + i, cell);
    }
  }
}

bool IsMoreUrgent(const ViewedCell& cell, const ViewedCell& than) {
  if (cell.is_bad != than.is_bad) return cell.is_bad;
  const auto is_special = [](const ViewedCell& own) {
    return !std::isfinite(own.run) || !std::isfinite(own.reference);
  };
  if (is_special(cell) != is_special(than)) return is_special(cell);
  if (cell.error != than.error) return cell.error > than.error;
  return !cell.run_is_fill && (than.run_is_fill || std::abs(cell.run) > std::abs(than.run));
}

void KeepUrgent(const ViewedCell& cell, ViewedCell& kept) {
  const double excess = std::max(cell.excess, kept.excess);
  if (IsMoreUrgent(cell, kept)) kept = cell;
  kept.excess = excess;
}

// The pixel of each cell of a window, in the order of a scan. Only the end of a row costs more than
// an addition.
class PixelWalk {
 public:
  PixelWalk(const ViewedField& field, const std::vector<Span>& spans, Order order, uint64_t first)
      : field_(field),
        spans_(spans),
        order_(order),
        shape_(Transformed(spans, &Span::count)),
        steps_(DenseStrides(Transformed(spans, &Span::pixels), Order::kRowMajor)),
        within_(Unravel(first, shape_, order)) {
    for (size_t nth = spans.size(); nth-- > 0;) {
      const size_t axis = NthFastestAxis(nth, spans.size(), order);
      if (shape_[axis] > 1) along_ = axis;
    }
    Locate();
  }

  [[nodiscard]] size_t pixel() const { return static_cast<size_t>(pixel_); }
  [[nodiscard]] bool is_halo() const {
    return !field_.arrays.halo.empty() && IsHaloCell(field_.arrays, index_);
  }

  void Next() {
    const Span& span = spans_[along_];
    if (within_[along_] + 1 == span.count) {
      Advance(within_, shape_, order_);
      Locate();
      return;
    }
    ++within_[along_];
    ++index_[along_];
    remainder_ += span.pixels;
    if (remainder_ < span.count) return;
    remainder_ -= span.count;
    pixel_ += steps_[along_];
  }

 private:
  void Locate() {
    index_ = within_;
    pixel_ = 0;
    for (size_t axis = 0; axis < spans_.size(); ++axis) {
      index_[axis] += spans_[axis].first;
      pixel_ += steps_[axis] * (within_[axis] * spans_[axis].pixels / spans_[axis].count);
    }
    remainder_ = within_[along_] * spans_[along_].pixels % spans_[along_].count;
  }

  const ViewedField& field_;
  const std::vector<Span>& spans_;
  Order order_;
  Shape shape_;
  Shape steps_;
  Index within_;
  Index index_;
  size_t along_ = 0;
  int64_t pixel_ = 0;
  int64_t remainder_ = 0;
};

// floor(log10(error)), without the time of a logarithm: a binade meets at most two decades.
int DecadeOf(double error) {
  static const auto binades = [] {
    std::array<std::pair<int, double>, 2048> table;
    for (size_t i = 0; i < table.size(); ++i) {
      const double decade = std::floor((static_cast<double>(i) - 1023) * std::log10(2));
      table[i] = {static_cast<int>(decade), std::pow(10, decade + 1)};
    }
    return table;
  }();
  if (!std::isnormal(error)) return static_cast<int>(std::floor(std::log10(error)));
  const auto& [decade, next] = binades[std::bit_cast<uint64_t>(error) >> 52U];
  return error < next ? decade : decade + 1;
}

// The first cells in the query's order, as a heap of their keys and row-major positions.
using Shortlist = std::vector<std::pair<double, int64_t>>;

void Consider(const CellQuery& query, const ViewedCell& cell, int64_t position, Shortlist& list) {
  const std::array keys = {cell.error, static_cast<double>(position), cell.reference, cell.run};
  double key = EntryFor(keys, query.key);
  if (std::isnan(key)) key = kInfinity;
  const std::pair entry(query.descending ? -key : key, position);
  if (list.size() == query.most && (list.empty() || entry >= list.front())) return;
  list.push_back(entry);
  std::ranges::push_heap(list);
  if (list.size() <= query.most) return;
  std::ranges::pop_heap(list);
  list.pop_back();
}

bool Matches(const CellQuery& query, const Index& index) {
  for (size_t axis = 0; axis < query.pattern.size(); ++axis) {
    if (axis >= index.size() || query.pattern[axis].value_or(index[axis]) != index[axis])
      return false;
  }
  return true;
}

}  // namespace

double ViewedField::NoiseFrom(NoiseCode code, double reference) const {
  const double measured = growth * NoiseOf(code);
  if (epsilon == 0) return std::max(measured, 0.5);
  const double size = std::abs(reference) + measured > 0 ? std::abs(reference) : scale;
  return std::max({measured, epsilon * size, std::numeric_limits<double>::min()});
}

std::vector<ViewedCell> Downsample(const ViewedField& field, const std::vector<Span>& spans) {
  std::vector<ArrayView> views = {field.arrays.reference, field.arrays.run};
  views.insert(views.end(), field.noise.begin(), field.noise.end());
  int64_t pixels = 1;
  for (size_t axis = 0; axis < spans.size(); ++axis) {
    for (ArrayView& view : views) view = view.Sliced(axis, spans[axis].first, spans[axis].count);
    pixels *= spans[axis].pixels;
  }
  std::vector<ViewedCell> image(static_cast<size_t>(pixels));
  const TileScan scan(std::move(views), TileScan::kSlowVisitor);
  std::mutex mutex;
  scan.Run([&](size_t /*part*/, const Tile& tile) {
    PixelWalk walk(field, spans, scan.order(), tile.first);
    auto& found = OfThisThread<std::vector<std::pair<size_t, ViewedCell>>>([] {});
    found.clear();
    ForEachCell(field, tile, false, [&](size_t position, ViewedCell& cell) {
      cell.is_halo = walk.is_halo();
      cell.is_bad = cell.is_bad && cell.is_halo == (field.region == Region::kHalo);
      if (!field.noise.empty() && cell.error > 0 && cell.error < kInfinity) {
        NoiseCode code = 0;
        for (const std::byte* map : tile.data.subspan(2))
          code = std::max(code, reinterpret_cast<const NoiseCode*>(map)[position]);
        cell.excess = cell.error / field.NoiseFrom(code, cell.reference);
      }
      if (found.empty() || found.back().first != walk.pixel()) {
        found.emplace_back(walk.pixel(), cell);
      } else {
        KeepUrgent(cell, found.back().second);
      }
      walk.Next();
    });
    const std::scoped_lock lock(mutex);
    for (const auto& [pixel, cell] : found) KeepUrgent(cell, image[pixel]);
  });
  return image;
}

CellSurvey SurveyCells(const ViewedField& field, const CellQuery& query) {
  const Shape& shape = field.arrays.shape();
  const Shape steps = DenseStrides(shape, Order::kRowMajor);
  CellSurvey survey;
  for (const int64_t extent : shape)
    survey.layers.emplace_back(std::min(extent, CellSurvey::kMostLayers));
  Shortlist shortlist;
  std::mutex mutex;
  const TileScan scan({field.arrays.reference, field.arrays.run});
  const auto visit = [&](size_t /*part*/, const Tile& tile) {
    constexpr int kLowestDecade = -324;
    std::array<std::array<uint64_t, 2>, 640> decades{};
    std::vector<std::pair<size_t, ViewedCell>> bad;
    Index index = Unravel(tile.first, shape, scan.order());
    size_t reached = 0;
    const auto move_to = [&](size_t position) {
      for (; reached < position; ++reached) Advance(index, shape, scan.order());
    };
    ForEachCell(field, tile, true, [&](size_t position, const ViewedCell& cell) {
      if (!field.arrays.halo.empty()) move_to(position);
      if (IsHaloCell(field.arrays, index) != (field.region == Region::kHalo)) return;
      if (cell.is_bad) bad.emplace_back(position, cell);
      if (std::isinf(cell.error)) return;
      ++decades[static_cast<size_t>(DecadeOf(cell.error) - kLowestDecade)][cell.is_bad];
    });
    index = Unravel(tile.first, shape, scan.order());
    reached = 0;
    const std::scoped_lock lock(mutex);
    for (size_t i = 0; i < decades.size(); ++i) {
      for (size_t kind = 0; kind < 2; ++kind) {
        if (decades[i][kind] > 0)
          survey.decades[static_cast<int>(i) + kLowestDecade][kind] += decades[i][kind];
      }
    }
    survey.bad += bad.size();
    for (const auto& [position, cell] : bad) {
      move_to(position);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        std::vector<bool>& layers = survey.layers[axis];
        layers[static_cast<size_t>(index[axis] * std::ssize(layers) / shape[axis])] = true;
      }
      if (!Matches(query, index)) continue;
      ++survey.matching;
      Consider(query, cell, Offset(index, steps), shortlist);
    }
  };
  scan.Run(visit, field.arrays.UnequalTiles());
  std::ranges::sort_heap(shortlist);
  for (const auto& [key, position] : shortlist) {
    survey.listed.push_back(Unravel(static_cast<uint64_t>(position), shape, Order::kRowMajor));
  }
  return survey;
}

}  // namespace stagescope
