#include "kernels/summarize.hpp"

#include <cmath>
#include <limits>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/summarize.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h comes first.
#include <hwy/highway.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace stagescope::HWY_NAMESPACE {
namespace {

constexpr size_t kBlock = 2048;

template <class T>
void SetExtremes(CellCensus& census, T min, T max) {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double,
                                  std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;
  ElementType type = std::is_signed_v<T> ? ElementType::kInt64 : ElementType::kUint64;
  if (std::is_floating_point_v<T>) type = ElementType::kFloat64;
  // Adding zero turns -0 into +0, whose order differs between targets.
  const std::array<Wide, 2> wide = {Wide{min} + 0, Wide{max} + 0};
  census.min = Value::Load(type, wide.data());
  census.max = Value::Load(type, &wide[1]);
}

// The common case, in three operations a vector. False if some value is not finite.
template <class T>
bool CountFinite(const T* data, size_t count, CellCensus& census) {
  const hn::ScalableTag<T> d;
  const size_t lanes = hn::Lanes(d);
  if (count % (2 * lanes) != 0) return false;
  auto min0 = hn::LoadU(d, data);
  auto min1 = min0;
  auto max0 = min0;
  auto max1 = min0;
  auto poison = hn::Zero(d);
  for (size_t i = 0; i < count; i += 2 * lanes) {
    // The processor's own prefetcher stops at the end of each page.
    constexpr size_t kAhead = 4096 / sizeof(T);
    __builtin_prefetch(data + i + kAhead, 0, 2);
    if (2 * lanes * sizeof(T) > 64) __builtin_prefetch(data + i + lanes + kAhead, 0, 2);
    const auto a = hn::LoadU(d, data + i);
    const auto b = hn::LoadU(d, data + i + lanes);
    min0 = hn::Min(min0, a);
    min1 = hn::Min(min1, b);
    max0 = hn::Max(max0, a);
    max1 = hn::Max(max1, b);
    const auto sum = hn::Add(a, b);  // An overflow here only costs the slower scan.
    poison = hn::Or(poison, hn::Sub(sum, sum));
  }
  if (!hn::AllTrue(d, hn::Eq(poison, hn::Zero(d)))) return false;
  census.ordinary = count;
  SetExtremes(census, SmallestLane(d, hn::Min(min0, min1)), LargestLane(d, hn::Max(max0, max1)));
  return true;
}

template <class D, class T = hn::TFromD<D>>
CellCensus CountMasked(D d, const T* data, size_t count, std::optional<T> fill) {
  const auto highest = hn::Set(d, std::numeric_limits<T>::max());
  const auto lowest = hn::Set(d, std::numeric_limits<T>::lowest());
  const auto fills = hn::Set(d, fill.value_or(T{0}));
  const auto has_fill = hn::FirstN(d, fill ? hn::Lanes(d) : 0);
  auto min = highest;
  auto max = lowest;
  CellCensus census;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto values = hn::LoadU(d, data + i);
    auto skipped = hn::And(has_fill, hn::Eq(values, fills));
    census.fill += hn::CountTrue(d, skipped);
    if constexpr (std::is_floating_point_v<T>) {
      const auto nan = hn::IsNaN(values);
      const auto above = hn::Gt(values, highest);
      const auto below = hn::Lt(values, lowest);
      census.special[kNan] += hn::CountTrue(d, nan);
      census.special[kPositiveInf] += hn::CountTrue(d, above);
      census.special[kNegativeInf] += hn::CountTrue(d, below);
      skipped = hn::Or(hn::Or(skipped, nan), hn::Or(above, below));
    }
    min = hn::Min(min, hn::IfThenElse(skipped, highest, values));
    max = hn::Max(max, hn::IfThenElse(skipped, lowest, values));
  }
  census.ordinary = count - census.fill;
  for (const uint64_t special : census.special) census.ordinary -= special;
  SetExtremes(census, SmallestLane(d, min), LargestLane(d, max));
  return census;
}

template <class T>
CellCensus CountReal(const T* data, size_t count, std::optional<T> fill) {
  const hn::ScalableTag<T> d;
  const size_t whole = count - (count % (2 * hn::Lanes(d)));
  CellCensus census;
  bool done = whole == 0;
  if constexpr (std::is_floating_point_v<T>) {
    done = done || (!fill && CountFinite(data, whole, census));
  }
  if (!done) census = CountMasked(d, data, whole, fill);
  if (whole < count) {
    census.Merge(CountMasked(hn::CappedTag<T, 1>(), data + whole, count - whole, fill));
  }
  return census;
}

template <class T>
CellCensus CountAs(const std::byte* data, size_t count, const std::optional<Value>& fill) {
  std::optional<T> typed;
  if (fill) std::memcpy(&typed.emplace(), fill->bytes.data(), sizeof(T));
  return CountReal(reinterpret_cast<const T*>(data), count, typed);
}

CellCensus CountNarrow(ElementType type, const std::byte* data, size_t count,
                       const std::optional<Value>& fill) {
  std::optional<float> wide_fill;
  if (fill) wide_fill = static_cast<float>(fill->Real());
  std::array<float, kBlock> wide;
  CellCensus census;
  for (size_t first = 0; first < count; first += kBlock) {
    const size_t length = std::min(kBlock, count - first);
    WidenNarrow(type, data + (SizeOf(type) * first), length, wide.data());
    census.Merge(CountReal(wide.data(), length, wide_fill));
  }
  return census;
}

template <class T>
CellCensus CountComplex(ElementType type, const std::byte* data, size_t cells,
                        const std::optional<Value>& fill) {
  const auto* parts = reinterpret_cast<const T*>(data);
  CellCensus census = CountReal<T>(parts, 2 * cells, std::nullopt);
  if (!fill && census.ordinary == 2 * cells) {
    census.ordinary = cells;
    return census;
  }
  census = {};
  T min = std::numeric_limits<T>::max();
  T max = std::numeric_limits<T>::lowest();
  for (size_t i = 0; i < cells; ++i) {
    const Value cell = Value::Load(type, parts + (2 * i));
    if (const auto special = Classify(cell)) {
      ++census.special[*special];
    } else if (fill && cell.Real() == fill->Real() && cell.Imaginary() == fill->Imaginary()) {
      ++census.fill;
    } else {
      ++census.ordinary;
      min = std::min({min, parts[2 * i], parts[(2 * i) + 1]});
      max = std::max({max, parts[2 * i], parts[(2 * i) + 1]});
    }
  }
  SetExtremes(census, min, max);
  return census;
}

}  // namespace

CellCensus SummarizeCells(ElementType type, const std::byte* data, size_t cells,
                          const std::optional<Value>& fill) {
  switch (type) {
    case ElementType::kInt8:
      return CountAs<int8_t>(data, cells, fill);
    case ElementType::kInt16:
      return CountAs<int16_t>(data, cells, fill);
    case ElementType::kInt32:
      return CountAs<int32_t>(data, cells, fill);
    case ElementType::kInt64:
      return CountAs<int64_t>(data, cells, fill);
    case ElementType::kBool:
    case ElementType::kUint8:
      return CountAs<uint8_t>(data, cells, fill);
    case ElementType::kUint16:
      return CountAs<uint16_t>(data, cells, fill);
    case ElementType::kUint32:
      return CountAs<uint32_t>(data, cells, fill);
    case ElementType::kUint64:
      return CountAs<uint64_t>(data, cells, fill);
    case ElementType::kFloat8E4m3:
    case ElementType::kFloat8E5m2:
    case ElementType::kFloat16:
    case ElementType::kBfloat16:
      return CountNarrow(type, data, cells, fill);
    case ElementType::kFloat32:
      return CountAs<float>(data, cells, fill);
    case ElementType::kFloat64:
      return CountAs<double>(data, cells, fill);
    case ElementType::kComplex64:
      return CountComplex<float>(type, data, cells, fill);
    case ElementType::kComplex128:
      return CountComplex<double>(type, data, cells, fill);
  }
  return {};
}

}  // namespace stagescope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stagescope {
namespace {

bool Less(const Value& a, const Value& b) {
  return IsFloating(a.type) ? a.Real() < b.Real() : a.Integer() < b.Integer();
}

}  // namespace

void CellCensus::Merge(const CellCensus& other) {
  if (other.ordinary > 0) {
    if (ordinary == 0 || Less(other.min, min)) min = other.min;
    if (ordinary == 0 || Less(max, other.max)) max = other.max;
  }
  ordinary += other.ordinary;
  fill += other.fill;
  for (size_t kind = 0; kind < kSpecialKinds; ++kind) special[kind] += other.special[kind];
}

ElementType WidestType(ElementType type) {
  if (IsFloating(type)) return ElementType::kFloat64;
  return IsSignedInteger(type) ? ElementType::kInt64 : ElementType::kUint64;
}

CellCensus Summarize(ElementType type, const std::byte* data, size_t cells,
                     const std::optional<Value>& fill, Target target) {
  const bool finite_fill = fill && !(IsFloating(type) && Classify(*fill));
  return STAGESCOPE_FOR_TARGET(SummarizeCells, target)(type, data, cells,
                                                       finite_fill ? fill : std::nullopt);
}

std::optional<Special> Classify(const Value& cell) {
  const double real = cell.Real();
  const double imaginary = cell.Imaginary();
  if (std::isnan(real) || std::isnan(imaginary)) return kNan;
  if (std::isinf(real)) return real > 0 ? kPositiveInf : kNegativeInf;
  if (std::isinf(imaginary)) return imaginary > 0 ? kPositiveInf : kNegativeInf;
  return std::nullopt;
}

}  // namespace stagescope
#endif
