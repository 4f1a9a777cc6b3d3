#include "compare/masks.hpp"

#include <algorithm>
#include <cmath>

namespace stagescope {
namespace {

// The usual choice for float16, as bfloat16 rounds it.
constexpr double kSmallestMask = 9984;
// How many times the largest of the other values a mask is.
constexpr double kFarApart = 16;
// Of two masks, one is at least this or the lowest of a type.
constexpr double kSureMask = 9.9e8;

// -Inf, the lowest number of some type, or half of that.
bool IsLowestOfAType(double size) {
  using enum ElementType;
  return std::isinf(size) ||
         std::ranges::any_of(std::array{kFloat16, kBfloat16, kFloat32, kFloat64}, [&](auto type) {
           const double half = (2 - Traits(type).epsilon) / Traits(type).min_normal;
           return size == half || size == 2 * half;
         });
}

// A power of two, or one digit and zeros, in its own type or in one that it was widened from.
bool IsChosen(double size) {
  using enum ElementType;
  const double unit = std::pow(10, std::floor(std::log10(size)));
  const double round = std::round(size / unit) * unit;
  return size == std::exp2(std::ilogb(size)) ||
         std::ranges::any_of(std::array{kFloat16, kBfloat16, kFloat32, kFloat64}, [&](auto type) {
           return Value::Nearest(type, round).value().Real() == size;
         });
}

// The size of its mask, or 0.
double MaskOf(const FieldInfo& field, const Summary& summary) {
  if (field.fill || !IsFloating(field.type) || IsComplex(field.type) ||
      summary.OrdinaryCells(field) == 0) {
    return 0;
  }
  if (summary.special[kNegativeInf].count > 0) return HUGE_VAL;
  const double size = -summary.Min(field.type).Real();
  const bool is_low =
      size >= kSmallestMask && size > kFarApart * std::abs(summary.Max(field.type).Real());
  return is_low && (IsLowestOfAType(size) || IsChosen(size)) ? size : 0;
}

}  // namespace

std::optional<std::array<Value, 2>> UnequalMasks(const FieldInfo& first, const Summary& of_first,
                                                 const FieldInfo& second,
                                                 const Summary& of_second) {
  const std::array sizes = {MaskOf(first, of_first), MaskOf(second, of_second)};
  const auto [smaller, larger] = std::ranges::minmax(sizes);
  // Twice a number is a wrong constant, and no other choice of a mask.
  const bool is_sure =
      IsLowestOfAType(larger) || (larger >= kSureMask && larger > kFarApart * smaller);
  if (smaller == 0 || smaller == larger || !is_sure) return std::nullopt;
  return std::array{Value::Nearest(first.type, -sizes[0]).value(),
                    Value::Nearest(second.type, -sizes[1]).value()};
}

}  // namespace stagescope
