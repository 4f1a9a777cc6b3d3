// Helpers shared by the kernels. Highway includes this file once for each target.
#if defined(STAGESCOPE_KERNELS_VECTOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef STAGESCOPE_KERNELS_VECTOR_INL
#undef STAGESCOPE_KERNELS_VECTOR_INL
#else
#define STAGESCOPE_KERNELS_VECTOR_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/element_type.hpp"

HWY_BEFORE_NAMESPACE();
namespace stagescope::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The lanes of a vector. Highway's own reductions do not cover every lane type.
template <class D>
HWY_INLINE auto LanesOf(D d, hn::Vec<D> vector) {
  std::array<hn::TFromD<D>, hn::MaxLanes(D())> lanes{};
  hn::StoreU(vector, d, lanes.data());
  return lanes;
}

template <class D>
HWY_INLINE hn::TFromD<D> LargestLane(D d, hn::Vec<D> vector) {
  if constexpr (hwy::IsFloat<hn::TFromD<D>>()) return hn::GetLane(hn::MaxOfLanes(d, vector));
  return std::ranges::max(LanesOf(d, vector));
}

template <class D>
HWY_INLINE hn::TFromD<D> SmallestLane(D d, hn::Vec<D> vector) {
  return std::ranges::min(LanesOf(d, vector));
}

// Done on the bits because Highway's conversion loses NaN and Inf where the processor has none.
template <class D, class Bits>
HWY_INLINE hn::Vec<D> Float16BitsToFloat(D d, Bits bits) {
  const hn::RebindToUnsigned<D> du;
  const auto shifted = hn::ShiftLeft<13>(hn::And(bits, hn::Set(du, 0x7FFF)));
  const auto exponent = hn::And(bits, hn::Set(du, 0x7C00));
  const auto rebiased = hn::Add(shifted, hn::Set(du, 112U << 23U));
  const auto special = hn::Or(shifted, hn::Set(du, 0x7F800000));
  const auto subnormal =
      hn::Sub(hn::BitCast(d, hn::Add(shifted, hn::Set(du, 113U << 23U))), hn::Set(d, 0x1p-14F));
  auto magnitude = hn::IfThenElse(hn::Eq(exponent, hn::Set(du, 0x7C00)), special, rebiased);
  magnitude = hn::IfThenElse(hn::Eq(exponent, hn::Zero(du)), hn::BitCast(du, subnormal), magnitude);
  return hn::BitCast(d, hn::Or(magnitude, hn::ShiftLeft<16>(hn::And(bits, hn::Set(du, 0x8000)))));
}

// Converts 8-bit or 16-bit floating-point values.
inline void WidenNarrow(ElementType type, const std::byte* data, size_t count, float* out) {
  if (IsFloat8(type)) {
    const auto& values = Float8Values(type);
    for (size_t i = 0; i < count; ++i) out[i] = values[static_cast<uint8_t>(data[i])];
    return;
  }
  const hn::ScalableTag<float> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  const hn::Rebind<uint16_t, decltype(d)> dh;
  const auto* halves = reinterpret_cast<const uint16_t*>(data);
  const bool brain = type == ElementType::kBfloat16;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    const auto bits = hn::PromoteTo(du, hn::LoadU(dh, halves + i));
    hn::StoreU(brain ? hn::BitCast(d, hn::ShiftLeft<16>(bits)) : Float16BitsToFloat(d, bits), d,
               out + i);
  }
  for (; i < count; ++i) out[i] = brain ? Bfloat16ToFloat(halves[i]) : Float16ToFloat(halves[i]);
}

}  // namespace stagescope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
