#include "kernels/nudge.hpp"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/nudge.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h comes first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stagescope::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// On the bits, since they are ordered as the magnitudes are. `Lane` is at least 32 bits wide.
template <class Stored, class Lane>
void NudgeBits(const Nudge nudge, int mantissa, Stored fill, std::byte* data, size_t count) {
  const hn::ScalableTag<Lane> d;
  const hn::Rebind<Stored, decltype(d)> stored;
  constexpr Lane kMagnitude = (Lane{1} << ((8 * sizeof(Stored)) - 1)) - 1;
  const Lane infinity = kMagnitude >> mantissa << mantissa;
  const Lane bias = infinity >> mantissa >> 1;
  const int kept = nudge.precision.mantissa_bits;
  const int dropped = kept == 0 ? 0 : std::max(0, mantissa - kept);
  const auto all = [&](auto number) HWY_ATTR { return hn::Set(d, static_cast<Lane>(number)); };
  // Without a product, which few targets have for 64 bits.
  const auto stir = [&](auto bits, int left, int right) HWY_ATTR {
    const auto sum = hn::Add(bits, hn::ShiftLeftSame(bits, left));
    return hn::Xor(sum, hn::ShiftRightSame(sum, right));
  };
  const auto seed = all((nudge.seed + 1) * 0x9E3779B97F4A7C15U >> 32U);
  const bool is_minus = nudge.kind == Nudge::Kind::kMinus;
  // One twin loses what is too small for the port. float16's subnormals are ordinary numbers.
  const int least = std::min(std::ilogb(std::max(nudge.precision.min_normal, DBL_MIN)), -24);
  const Lane underflows = is_minus && dropped > 0 && std::cmp_less(-least, bias)
                              ? static_cast<Lane>(bias - static_cast<Lane>(-least)) << mantissa
                              : 0;
  const auto step = [&](Stored* cells) HWY_ATTR {
    hn::Vec<decltype(d)> bits;
    if constexpr (sizeof(Stored) == sizeof(Lane)) {
      bits = hn::LoadU(d, cells);
    } else {
      bits = hn::PromoteTo(d, hn::LoadU(stored, cells));
    }
    const auto size = hn::And(bits, all(kMagnitude));
    const auto halves = hn::Add(size, all((Lane{1} << dropped) >> 1));
    const auto rounded = hn::ShiftLeftSame(hn::ShiftRightSame(halves, dropped), dropped);
    const auto exponent = hn::ShiftRightSame(size, mantissa);
    const auto whole_bits =
        hn::Min(hn::Sub(hn::Max(exponent, all(bias)), all(bias)), all(mantissa));
    const auto fraction = hn::And(size, all((Lane{1} << mantissa) - 1) >> whole_bits);
    const auto is_whole = hn::AndNot(hn::Lt(exponent, all(bias)), hn::Eq(fraction, all(0)));

    const auto key = hn::ShiftRightSame(rounded, dropped);
    const auto folded = hn::Xor(hn::Xor(key, seed), hn::ShiftRightSame(key, 4 * sizeof(Lane)));
    const auto hash = stir(stir(stir(stir(folded, 10, 6), 3, 11), 15, 7), 5, 13);
    const auto dice = hn::ShiftRightSame(hash, is_minus ? 8 : 12);
    const auto few =
        hn::Add(hn::Add(all(2), hn::And(dice, all(3))), hn::And(hn::ShiftRight<2>(dice), all(1)));
    const auto move = hn::ShiftLeftSame(nudge.kind == Nudge::Kind::kOneUlp ? all(1) : few,
                                        dropped + (nudge.is_far ? 6 : 0));
    const auto grows = hn::Eq(hn::And(hn::ShiftRight<20>(hash), all(1)), all(is_minus));
    const auto moved = hn::IfThenElse(hn::Or(grows, hn::Not(hn::Gt(rounded, move))),
                                      hn::Add(rounded, move), hn::Sub(rounded, move));
    const auto wanted =
        hn::IfThenZeroElse(hn::Lt(size, all(underflows)),
                           nudge.is_far ? moved : hn::IfThenElse(is_whole, rounded, moved));
    const auto stays = hn::Or(hn::Or(hn::Eq(size, all(0)), hn::Eq(bits, all(fill))),
                              hn::Not(hn::Lt(hn::Max(wanted, size), all(infinity))));
    bits = hn::IfThenElse(stays, bits, hn::Or(hn::Xor(bits, size), wanted));
    if constexpr (sizeof(Stored) == sizeof(Lane)) {
      hn::StoreU(bits, d, cells);
    } else {
      hn::StoreU(hn::DemoteTo(stored, hn::BitCast(hn::RebindToSigned<decltype(d)>(), bits)), stored,
                 cells);
    }
  };
  // Through a block that stays in the cache, since the array may be misaligned and have a tail.
  std::array<Stored, 512> block{};
  for (size_t at = 0; at < count * sizeof(Stored); at += sizeof block) {
    const size_t bytes = std::min(sizeof block, (count * sizeof(Stored)) - at);
    std::memcpy(block.data(), data + at, bytes);
    for (size_t i = 0; i < bytes / sizeof(Stored); i += hn::Lanes(d)) step(&block[i]);
    std::memcpy(data + at, block.data(), bytes);
  }
}

void NudgeScalars(const Nudge& nudge, ElementType type, uint64_t fill, std::byte* data,
                  size_t count) {
  const TypeTraits& traits = Traits(type);
  const int bits = traits.mantissa_bits;
  if (traits.size == 8) NudgeBits<uint64_t, uint64_t>(nudge, bits, fill, data, count);
  if (traits.size == 4)
    NudgeBits<uint32_t, uint32_t>(nudge, bits, static_cast<uint32_t>(fill), data, count);
  if (traits.size == 2)
    NudgeBits<uint16_t, uint32_t>(nudge, bits, static_cast<uint16_t>(fill), data, count);
}

}  // namespace
}  // namespace stagescope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stagescope {

void NudgeCells(const Nudge& nudge, ElementType type, const std::optional<Value>& fill,
                std::byte* data, size_t cells, Target target) {
  uint64_t fill_bits = 0;
  if (fill) std::memcpy(&fill_bits, fill->bytes.data(), sizeof fill_bits);
  STAGESCOPE_FOR_TARGET(NudgeScalars, target)
  (nudge, ComponentType(type), fill_bits, data, cells * ComponentCount(type));
}

}  // namespace stagescope
#endif
