#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/element_type.hpp"
#include "base/enum_words.hpp"
#include "kernels/target.hpp"

namespace stagescope {

enum Special : uint8_t { kNan, kPositiveInf, kNegativeInf };
inline constexpr size_t kSpecialKinds = EnumeratorNames<Special>().size();

// What a scan of consecutive cells finds. A cell equal to the fill value counts as fill and as
// nothing else, unless it is not finite. A complex cell is NaN if either part is, else infinite
// with the sign of its first infinite part; the extremes are those of the other cells' parts.
struct CellCensus {
  uint64_t ordinary = 0;
  uint64_t fill = 0;
  std::array<uint64_t, kSpecialKinds> special{};
  // In WidestType(type), and meaningless while `ordinary` is 0.
  Value min;
  Value max;

  void Merge(const CellCensus& other);
};

// float64, int64 or uint64.
ElementType WidestType(ElementType type);

// `data` is aligned for its type.
CellCensus Summarize(ElementType type, const std::byte* data, size_t cells,
                     const std::optional<Value>& fill, Target target = BestTarget());

// The kind of one floating-point cell, or none if it is finite.
std::optional<Special> Classify(const Value& cell);

}  // namespace stagescope
