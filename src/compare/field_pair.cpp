#include "compare/field_pair.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/enum_words.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "compare/conventions.hpp"
#include "compare/masks.hpp"
#include "kernels/measure.hpp"

namespace stagescope {
namespace {

Shape WithoutUnitAxes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Comparison FromSameHash(const FieldPair& pair) {
  const Summary& summary = pair.reference_summary();
  Comparison comparison{.basis = Comparison::Basis::kSameHash};
  ErrorStats& stats = comparison.interior;
  stats.compared = std::min(summary.OrdinaryCells(pair.reference_field()),
                            pair.run_summary().OrdinaryCells(pair.run_field()));
  stats.reference_scale = stats.run_scale = std::min(
      summary.Scale(pair.reference_field().type), pair.run_summary().Scale(pair.run_field().type));
  return comparison;
}

Comparison FromSummaries(const FieldPair& pair, const std::optional<Tolerance>& tolerance) {
  const FieldInfo& field_a = pair.reference_field();
  const FieldInfo& field_b = pair.run_field();
  const Summary a = SummaryOf(*pair.reference_trace, pair.reference);
  const Summary b = SummaryOf(*pair.run_trace, pair.run);
  Comparison comparison{.basis = Comparison::Basis::kSummaries};
  ErrorStats& stats = comparison.interior;
  stats.compared = std::min(a.OrdinaryCells(field_a), b.OrdinaryCells(field_b));
  stats.reference_scale = a.Scale(field_a.type);
  stats.run_scale = b.Scale(field_b.type);
  if (a.hash == b.hash && field_a.terms.convention.sort_by.empty() &&
      field_a.type == field_b.type &&
      IsDense(field_a.shape, DenseStrides(field_a.shape, field_a.order), field_b.order)) {
    comparison.basis = Comparison::Basis::kSameHash;
    return comparison;
  }
  stats.bits_differ = true;
  // A summary covers the halo, and leaves out only the fill that its own side declared.
  if (!pair.DeclaredHalo().empty() || !field_a.terms.run_slice.empty() ||
      !field_a.terms.convention.empty() || pair.Masks() ||
      field_a.fill.has_value() != field_b.fill.has_value()) {
    return comparison;
  }
  const auto apart = [](uint64_t x, uint64_t y) { return std::max(x, y) - std::min(x, y); };
  const auto is_fill = [](const FieldInfo& field, Special kind) {
    return field.fill && Classify(*field.fill) == kind;
  };
  bool fill_is_special = false;
  for (const Special kind : {kNan, kPositiveInf, kNegativeInf}) {
    if (is_fill(field_a, kind) != is_fill(field_b, kind)) {
      fill_is_special = true;
      continue;
    }
    stats.non_finite_mismatches =
        std::max({stats.non_finite_mismatches, apart(a.special[kind].count, b.special[kind].count),
                  uint64_t{a.special[kind].first != b.special[kind].first}});
  }
  if (!fill_is_special) stats.fill_mismatches = apart(a.fill_cells, b.fill_cells);
  if (stats.compared == 0 || stats.mismatches() > 0 ||
      IsComplex(field_a.type) != IsComplex(field_b.type)) {
    return comparison;
  }
  // Some cell differs by at least as much as the extremes do.
  const CellFormat widest{WidestType(field_a.type), WidestType(field_b.type)};
  const std::array extremes_a = {a.min_bits, a.max_bits};
  const std::array extremes_b = {b.min_bits, b.max_bits};
  stats.max_abs =
      MeasureError(widest, reinterpret_cast<const std::byte*>(extremes_a.data()),
                   reinterpret_cast<const std::byte*>(extremes_b.data()), 2, std::nullopt)
          .max_abs;
  stats.unequal = stats.max_abs > 0 ? 1 : 0;
  if (tolerance) {
    const Precision precision = pair.precision();
    const double scale =
        2 * std::max({stats.reference_scale, stats.run_scale, precision.min_normal});
    const double ulp = precision.epsilon == 0 ? 1 : precision.epsilon * scale;
    const double modulus = stats.reference_scale * std::sqrt(ComponentCount(field_a.type));
    stats.beyond_tolerance =
        stats.max_abs > tolerance->Allowed(modulus) && stats.max_abs > tolerance->ulp * ulp;
  }
  return comparison;
}

// Packs the cells of a tile into its interior and its halo, so that each is one call of the kernel.
void MeasureWithHalo(const ArrayPair& arrays, Order order, const Tile& tile,
                     const std::optional<Tolerance>& tolerance, Comparison& into) {
  auto& buffers = OfThisThread<std::array<Buffer, 2>>([] {});
  const std::array sizes = {SizeOf(arrays.reference.type), SizeOf(arrays.run.type)};
  const std::array packed = {buffers[0].Reserve(tile.cells * sizes[0]),
                             buffers[1].Reserve(tile.cells * sizes[1])};
  size_t interior_end = 0;
  size_t halo_start = tile.cells;
  SplitAtHalo(arrays.shape(), arrays.halo, order, tile.first, tile.cells,
              [&](size_t start, size_t length, bool in_halo) {
                const size_t to = in_halo ? halo_start -= length : interior_end;
                if (!in_halo) interior_end += length;
                for (const size_t side : {0U, 1U}) {
                  std::memcpy(packed[side] + (to * sizes[side]),
                              tile.data[side] + (start * sizes[side]), length * sizes[side]);
                }
              });
  into.interior.Merge(MeasureError(arrays.format, packed[0], packed[1], interior_end, tolerance));
  into.halo.Merge(MeasureError(arrays.format, packed[0] + (halo_start * sizes[0]),
                               packed[1] + (halo_start * sizes[1]), tile.cells - halo_start,
                               tolerance));
}

void MeasureTiles(const ArrayPair& arrays, const TileScan& scan, const TileScan::Wanted& wanted,
                  const std::optional<Tolerance>& tolerance, Progress& progress,
                  Comparison& total) {
  std::vector<Comparison> parts(scan.parts());
  scan.Run(
      [&](size_t part, const Tile& tile) {
        if (arrays.halo.empty()) {
          parts[part].interior.Merge(
              MeasureError(arrays.format, tile.data[0], tile.data[1], tile.cells, tolerance));
        } else {
          MeasureWithHalo(arrays, scan.order(), tile, tolerance, parts[part]);
        }
        progress.Advance(tile.cells * SizeOf(arrays.run.type));
      },
      wanted);
  for (const Comparison& part : parts) {
    total.interior.Merge(part.interior);
    total.halo.Merge(part.halo);
  }
}

Comparison FromValues(const FieldPair& pair, const std::optional<Tolerance>& tolerance,
                      Progress& progress) {
  const ArrayPair arrays = ArrayPair::Of(pair);
  const TileScan scan({arrays.reference, arrays.run});
  Comparison comparison;
  comparison.interior.bits_differ = arrays.reference.type != arrays.run.type;
  const bool same_fill = pair.reference_field().fill == pair.run_field().fill && !pair.Masks();
  const TileScan::Wanted differs =
      same_fill && pair.HashesCompare() ? arrays.UnequalTiles() : nullptr;
  MeasureTiles(arrays, scan, differs, tolerance, progress, comparison);
  if (!differs) return comparison;

  // The summaries stand in for the chunks that were not read.
  ErrorStats& stats = comparison.interior;
  const Summary& summary = pair.reference_summary();
  const double scale = summary.Scale(arrays.reference.type);
  if (arrays.halo.empty()) {
    stats.reference_scale = std::max(stats.reference_scale, scale);
    stats.run_scale = std::max(stats.run_scale, pair.run_summary().Scale(arrays.run.type));
    const uint64_t ordinary = summary.OrdinaryCells(pair.reference_field());
    stats.compared = std::max(stats.compared, ordinary - std::min(ordinary, stats.mismatches()));
  } else if (stats.compared == 0 || (stats.unequal > 0 && stats.reference_scale < scale / 2)) {
    // A summary covers the halo too, which may hold anything, so it cannot give the scale.
    MeasureTiles(arrays, scan, std::not_fn(differs), tolerance, progress, comparison);
  }
  return comparison;
}

}  // namespace

std::vector<Slice> FieldPair::RunWindow() const {
  const Shape& shape = run_field().shape;
  std::vector<SliceSpec> specs = reference_field().terms.run_slice;
  specs.resize(shape.size());
  std::vector<Slice> window;
  window.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    window.push_back(specs[axis].Within(shape[axis]));
  }
  return window;
}

Shape FieldPair::RunShape() const {
  if (reference_field().terms.run_slice.empty()) return run_field().shape;
  Shape shape;
  for (const Slice& slice : RunWindow()) shape.push_back(slice.count);
  return shape;
}

bool FieldPair::ShapesAgree() const {
  const Shape& a = reference_field().shape;
  const Shape b = RunShape();
  return a == b || ((reference_trace->pads_shapes || run_trace->pads_shapes) &&
                    WithoutUnitAxes(a) == WithoutUnitAxes(b));
}

bool FieldPair::HashesCompare() const {
  const FieldInfo& a = reference_field();
  const FieldInfo& b = run_field();
  return reference_capture().has_summary && run_capture().has_summary && a.type == b.type &&
         a.shape == b.shape && a.order == b.order && a.terms.run_slice.empty() &&
         a.terms.convention.sort_by.empty();
}

Halo FieldPair::DeclaredHalo() const {
  const FieldInfo& a = reference_field();
  const FieldInfo& b = run_field();
  if (!a.terms.run_slice.empty()) return a.shape == RunShape() ? a.halo : Halo{};
  if (a.halo.empty() || !ShapesAgree()) return b.halo;
  Halo halo = b.halo.empty() ? Halo(b.shape.size()) : b.halo;
  size_t from = 0;
  for (size_t axis = 0; axis < halo.size(); ++axis) {
    if (b.shape[axis] == 1) continue;
    while (a.shape[from] == 1) ++from;
    halo[axis].lower = std::max(halo[axis].lower, a.halo[from].lower);
    halo[axis].upper =
        std::min(std::max(halo[axis].upper, a.halo[from].upper), b.shape[axis] - halo[axis].lower);
    ++from;
  }
  return halo;
}

std::optional<std::array<Value, 2>> FieldPair::Masks() const {
  // A file of arrays has no later stage, in which a mask that is too weak would show.
  if (!reference_capture().has_summary || !run_capture().has_summary) return std::nullopt;
  return UnequalMasks(reference_field(), reference_summary(), run_field(), run_summary());
}

CellFormat FieldPair::Format() const {
  const FieldInfo& a = reference_field();
  const FieldInfo& b = run_field();
  if (const auto masks = Masks()) return {a.type, b.type, masks->front(), masks->back()};
  const auto fill = [](const FieldInfo& own, const FieldInfo& other) {
    return own.fill || !other.fill ? own.fill : other.fill->As(own.type);
  };
  return {a.type, b.type, fill(a, b), fill(b, a)};
}

bool HasFortranCells(const FieldPair& pair) {
  const FieldInfo& field = pair.reference_field();
  return field.from_fortran && !pair.run_field().from_fortran && field.axes.empty() &&
         field.terms.run_slice.empty() && field.shape == pair.run_field().shape &&
         !field.lower_bounds.empty();
}

std::string AxisName(const FieldPair& pair, size_t axis) {
  const FieldInfo& field = pair.run_field();
  const size_t theirs = field.shape.size() - 1 - axis;
  if (!HasFortranCells(pair) || pair.reference_field().order != Order::kRowMajor ||
      !field.axes.empty() || theirs == axis)
    return AxisName(field, axis);
  return AxisName(field, axis) + " (the reference's " + AxisName(field, theirs) + ")";
}

ArrayPair ArrayPair::Of(const FieldPair& pair) {
  ArrayPair arrays = AsStored(pair);
  arrays.reference = InRunOrder(pair, std::move(arrays.reference));
  arrays.reference = InRunConvention(arrays, pair.reference_field().terms.convention);
  return arrays;
}

ArrayPair ArrayPair::AsStored(const FieldPair& pair) {
  ArrayPair arrays{
      ArrayView::Of(*pair.reference_trace, pair.reference).WithUnitAxes(pair.RunShape()),
      ArrayView::Of(*pair.run_trace, pair.run), pair.Format(), pair.DeclaredHalo()};
  for (const Slice& slice : pair.RunWindow()) {
    arrays.run = arrays.run.Sliced(arrays.origin.size(), slice.start, slice.count);
    arrays.origin.push_back(slice.start);
  }
  return arrays;
}

ArrayPair ArrayPair::Interior() const {
  ArrayPair interior{reference, run, format, {}};
  for (size_t axis = 0; axis < halo.size(); ++axis) {
    const int64_t count = shape()[axis] - halo[axis].lower - halo[axis].upper;
    interior.reference = interior.reference.Sliced(axis, halo[axis].lower, count);
    interior.run = interior.run.Sliced(axis, halo[axis].lower, count);
  }
  return interior;
}

TileScan::Wanted ArrayPair::UnequalTiles() const {
  if (format.reference_fill != format.run_fill || !TileScan({reference, run}).tiles_are_chunks()) {
    return {};
  }
  return [a = reference.reader, b = run.reader, size = SizeOf(run.type)](uint64_t first, size_t) {
    const uint64_t chunk = first * size / kChunkBytes;
    return a->chunks()[chunk].hash != b->chunks()[chunk].hash;
  };
}

void SplitAtHalo(const Shape& shape, const Halo& halo, Order order, uint64_t first, size_t count,
                 const std::function<void(size_t, size_t, bool)>& each) {
  if (halo.empty()) {
    each(0, count, false);
    return;
  }
  const size_t along = NthFastestAxis(0, shape.size(), order);
  const auto outside = [&](size_t axis, int64_t position) {
    return position < halo[axis].lower || position >= shape[axis] - halo[axis].upper;
  };
  Index index = Unravel(first, shape, order);
  for (size_t done = 0; done < count;) {
    bool line_in_halo = false;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      line_in_halo = line_in_halo || (axis != along && outside(axis, index[axis]));
    }
    const int64_t position = index[along];
    int64_t stop = shape[along];
    if (!line_in_halo && position < halo[along].lower) {
      stop = halo[along].lower;
    } else if (!line_in_halo && !outside(along, position)) {
      stop -= halo[along].upper;
    }
    const size_t length = std::min(count - done, static_cast<size_t>(stop - position));
    each(done, length, line_in_halo || outside(along, position));
    done += length;
    index[along] = stop - 1;
    Advance(index, shape, order);
  }
}

Hash LayoutHash(const FieldInfo& field) {
  const std::string frame = Framed(FieldInfo{.type = field.type,
                                             .shape = field.shape,
                                             .order = field.order,
                                             .halo = field.halo,
                                             .fill = field.fill});
  return HashBytes(frame.data(), frame.size());
}

Hash WitnessKey(const FieldPair& pair, const std::optional<Tolerance>& tolerance) {
  const Capture& capture = pair.run_capture();
  const Trace& run = *pair.run_trace;
  const Tolerance own = pair.ToleranceOr(tolerance).value_or(Tolerance{-1});
  FieldInfo terms = pair.run_field();
  terms.shape = pair.RunShape();
  terms.halo = pair.DeclaredHalo();
  terms.fill = pair.Format().run_fill;
  const Convention& convention = pair.reference_field().terms.convention;
  const std::string text = Join(
      {run.PathOf(capture.call), terms.name, SideName(capture.side),
       std::to_string(run.calls()[capture.call].number), std::to_string(run.RankOf(capture.call)),
       ShortestText(own.rtol), ShortestText(own.atol), ShortestText(own.ulp),
       ShortestText(convention.period), WordOf(convention.up_to),
       std::to_string(convention.axis.value_or(kMaxDimensions)), LayoutHash(terms).Hex(),
       pair.run_summary().hash.Hex(), SummaryOf(*pair.reference_trace, pair.reference).hash.Hex()},
      "\n");
  return HashBytes(text.data(), text.size());
}

const Witness* FindWitness(const FieldPair& pair, const std::optional<Tolerance>& tolerance) {
  const auto& witnesses = pair.run_trace->witnesses;
  if (!witnesses || witnesses->empty() || pair.SameHash()) return nullptr;
  const auto found = witnesses->find(WitnessKey(pair, tolerance));
  return found == witnesses->end() ? nullptr : &found->second;
}

Comparison Compare(const FieldPair& pair, const std::optional<Tolerance>& tolerance,
                   Progress& progress) {
  if (!pair.ShapesAgree()) {
    return {.basis = Comparison::Basis::kUnequalShapes, .interior = {.bits_differ = true}};
  }
  if (pair.SameHash()) return FromSameHash(pair);
  const std::optional<Tolerance> own = pair.ToleranceOr(tolerance);
  if (pair.HasValues()) return FromValues(pair, own, progress);
  const Witness* witness = FindWitness(pair, tolerance);
  if (witness == nullptr) return FromSummaries(pair, own);
  return {.interior = witness->interior, .halo = witness->halo};
}

}  // namespace stagescope
