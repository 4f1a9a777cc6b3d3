#include "kernels/measure.hpp"

#include <type_traits>

#include "kernels/summarize.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/measure.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h comes first.
#include <hwy/highway.h>

#include "kernels/measure-inl.hpp"
#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace stagescope::HWY_NAMESPACE {
namespace {

// Scalars in a block: two blocks fit the first-level cache.
constexpr size_t kBlock = 2048;
// No target has more lanes, so padding to this leaves no partial vector.
constexpr size_t kPadding = 32;

struct Job {
  const CellFormat& format;
  const std::optional<Tolerance>& tolerance;
};

ErrorStats MeasureOneByOne(const Job& job, const std::byte* reference, const std::byte* run,
                           size_t count) {
  const Precision precision = job.format.precision();
  std::array<CellPair, kCellBatch> batch;
  ErrorStats total;
  for (size_t first = 0; first < count; first += kCellBatch) {
    const std::span cells(batch.data(), std::min(kCellBatch, count - first));
    DecodeCells(job.format, reference + (first * SizeOf(job.format.reference_type)),
                run + (first * SizeOf(job.format.run_type)), cells);
    ErrorStats stats;
    for (const CellPair& cell : cells) {
      stats.compared += cell.kind == CellKind::kCompared;
      stats.non_finite_mismatches += cell.kind == CellKind::kNonFiniteMismatch;
      stats.fill_mismatches += cell.kind == CellKind::kFillMismatch;
      stats.reference_scale = std::max(stats.reference_scale, cell.magnitude);
      stats.run_scale = std::max(stats.run_scale, cell.RunMagnitude());
      if (cell.error == 0) continue;
      ++stats.unequal;
      stats.beyond_tolerance += job.tolerance && cell.Exceeds(*job.tolerance, precision);
      stats.max_abs = std::max(stats.max_abs, cell.error);
      stats.max_rel = std::max(stats.max_rel, cell.error / cell.magnitude);
      stats.max_ulp = std::max(stats.max_ulp, cell.Ulps(precision));
      stats.unequal_scale = std::max(stats.unequal_scale, cell.magnitude);
    }
    for (const CellPair& cell : cells) {
      if (cell.error == 0) continue;
      const double ratio = cell.error == stats.max_abs ? 1 : cell.error / stats.max_abs;
      stats.scaled_squares += ratio * ratio;
    }
    total.Merge(stats);
  }
  return total;
}

// Returns `count` scalars as T, padded with zeros: `data` itself if it is that already.
template <class T>
const T* Widened(ElementType type, const std::byte* data, size_t count, size_t padded, T* scratch) {
  if (SizeOf(type) == sizeof(T)) {
    if (count == padded) return reinterpret_cast<const T*>(data);
    std::memcpy(scratch, data, count * sizeof(T));
  } else if constexpr (std::is_same_v<T, float>) {
    WidenNarrow(type, data, count, scratch);
  } else {
    std::array<float, kBlock> narrow;
    const float* floats = Widened(type, data, count, padded, narrow.data());
    const hn::ScalableTag<double> d;
    const hn::Rebind<float, decltype(d)> df;
    for (size_t i = 0; i < padded; i += hn::Lanes(d)) {
      hn::StoreU(hn::PromoteTo(d, hn::LoadU(df, floats + i)), d, scratch + i);
    }
  }
  std::fill(scratch + count, scratch + padded, T{0});
  return scratch;
}

// Measures one block of real or complex floating-point cells, computing in T.
template <class T>
ErrorStats MeasureBlock(const Job& job, const std::byte* reference, const std::byte* run,
                        size_t cells, double max_rel_so_far) {
  const CellFormat& format = job.format;
  const bool complex = IsComplex(format.reference_type);
  const size_t count = cells * ComponentCount(format.reference_type);
  const size_t padded = (count + kPadding - 1) / kPadding * kPadding;
  HWY_ALIGN std::array<T, kBlock> scratch_a;
  HWY_ALIGN std::array<T, kBlock> scratch_b;
  const T* a =
      Widened(ComponentType(format.reference_type), reference, count, padded, scratch_a.data());
  const T* b = Widened(ComponentType(format.run_type), run, count, padded, scratch_b.data());

  const Precision precision = format.precision();
  const bool has_fill = format.reference_fill || format.run_fill;
  ErrorStats stats;
  stats.compared = cells;
  stats.max_rel = max_rel_so_far;
  if (!has_fill && MeasureFinite(a, b, padded, complex, precision, job.tolerance, stats)) {
    return stats;
  }
  if (!complex) {
    MaskSpecialCells(format, a, b, count, scratch_a.data(), scratch_b.data(), stats);
    std::fill(scratch_a.data() + count, scratch_a.data() + padded, T{0});
    std::fill(scratch_b.data() + count, scratch_b.data() + padded, T{0});
    if (MeasureFinite(scratch_a.data(), scratch_b.data(), padded, false, precision, job.tolerance,
                      stats)) {
      return stats;
    }
  }
  return MeasureOneByOne(job, reference, run, cells);
}

}  // namespace

ErrorStats MeasureCells(const CellFormat& format, const std::byte* reference, const std::byte* run,
                        size_t cells, const std::optional<Tolerance>& tolerance) {
  const Job job{format, tolerance};
  const ElementType type_a = format.reference_type;
  const ElementType type_b = format.run_type;
  const bool floating =
      IsFloating(type_a) && IsFloating(type_b) && IsComplex(type_a) == IsComplex(type_b);
  const bool doubles = ComponentType(type_a) == ElementType::kFloat64 ||
                       ComponentType(type_b) == ElementType::kFloat64;
  const size_t block = kBlock / ComponentCount(type_a);
  ErrorStats total;
  total.bits_differ = type_a != type_b;
  for (size_t first = 0; first < cells; first += block) {
    const size_t count = std::min(block, cells - first);
    const std::byte* a = reference + (first * SizeOf(type_a));
    const std::byte* b = run + (first * SizeOf(type_b));
    const bool same_bits = type_a == type_b && std::memcmp(a, b, count * SizeOf(type_a)) == 0;
    total.bits_differ = total.bits_differ || !same_bits;
    if (floating) {
      total.Merge(doubles ? MeasureBlock<double>(job, a, b, count, total.max_rel)
                          : MeasureBlock<float>(job, a, b, count, total.max_rel));
    } else if (same_bits && !format.reference_fill && !format.run_fill) {
      total.compared += count;
    } else if (same_bits && format.reference_fill == format.run_fill) {
      total.compared += Summarize(type_a, a, count, format.run_fill).ordinary;
    } else {
      total.Merge(MeasureOneByOne(job, a, b, count));
    }
  }
  return total;
}

}  // namespace stagescope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stagescope {

ErrorStats MeasureError(const CellFormat& format, const std::byte* reference, const std::byte* run,
                        size_t cells, const std::optional<Tolerance>& tolerance, Target target) {
  return STAGESCOPE_FOR_TARGET(MeasureCells, target)(format, reference, run, cells, tolerance);
}

}  // namespace stagescope
#endif
