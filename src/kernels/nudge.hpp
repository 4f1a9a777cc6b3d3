#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/element_type.hpp"
#include "kernels/target.hpp"

namespace stagescope {

// How far a twin moves a value on average, in ulp.
inline constexpr double kTwinUlps = 4;

// The way and the size of a move depend only on the seed and the magnitude, so equal values stay
// equal and opposite ones opposite. Whole numbers, fill, NaN and Inf do not move.
struct Nudge {
  enum class Kind : uint8_t {
    kOneUlp,
    kPlus,   // By 2 to 6 ulp.
    kMinus,  // The other way than kPlus, by another 2 to 6.
  };
  Kind kind = Kind::kOneUlp;
  uint64_t seed = 0;
  Precision precision;  // If it is coarser than the type, values are first rounded to it.
  // To find flips: 64 times as far, which the constants of a coarser port may be off by, and whole
  // numbers too.
  bool is_far = false;
};

// `data` is dense, and of a floating-point type.
void NudgeCells(const Nudge& nudge, ElementType type, const std::optional<Value>& fill,
                std::byte* data, size_t cells, Target target = BestTarget());

}  // namespace stagescope
