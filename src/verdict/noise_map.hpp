#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "trace/view.hpp"

// The noise of each cell of a field, from its twins. With p, m, u and d for how far each twin moved
// the cell, it is the largest of |p - m| / 8 and |p + m| / 2, two samples of its response to an
// ulp; |u + d|, a sample of its rounding; and |u - d| / 64, a share of the bound on that.
namespace stagescope {

// A cell's noise is the top of a float64, so codes are ordered as the noise is. They compress well.
using NoiseCode = uint16_t;
inline constexpr ElementType kNoiseType = ElementType::kUint16;
inline constexpr NoiseCode kMeasuredBit = 0x8000;  // Some twin had the field.
inline constexpr NoiseCode kJumpBit =
    4;  // A twin of the port moved the cell by far more than an ulp.
inline constexpr NoiseCode kFlipBit = 2;     // The cell jumped in one twin and not in its pair.
inline constexpr NoiseCode kRoundedBit = 1;  // Another rounding mode reached the field.

inline double NoiseOf(NoiseCode code) {
  return std::bit_cast<double>(static_cast<uint64_t>(code & 0x7FF8U) << 48U);
}

// The values of two twins that were moved opposite ways. One that is absent did not move.
struct TwinPair {
  bool rounds = false;
  bool seeks_flips = false;  // Only its jumps count.
  std::optional<ArrayView> first;
  std::optional<ArrayView> second;
};

struct TwinnedField {
  ArrayView original;  // Dense in `order`, and of the shape and type of its twins.
  Order order = Order::kRowMajor;
  std::optional<Value> fill;
  Precision precision;     // At which the twins were nudged.
  double scale = 0;        // The largest magnitude that the call reads or writes.
  bool has_inputs = true;  // So the nudges reached it.
  bool is_of_port = false;
  std::vector<TwinPair> pairs;
};

// Writes a code for each cell, in the field's order.
void MeasureNoise(const TwinnedField& field, std::span<NoiseCode> codes);

// Raises each cell to the least, over the axes, of the median of its four nearest neighbours.
void PoolNoise(const Shape& shape, Order order, std::span<NoiseCode> codes);

}  // namespace stagescope
