#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace stagescope {

// The numbers are those of the C ABI and of the trace format.
enum class ElementType : uint8_t {
  kBool = 1,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kFloat8E4m3,  // It has no Inf, and one NaN of each sign.
  kFloat8E5m2,
};

struct TypeTraits {
  std::string_view name;
  size_t size;
  int mantissa_bits;  // Stored bits; 0 for integers.
  double epsilon;
  double min_normal;
};

const TypeTraits& Traits(ElementType type);
std::optional<ElementType> ElementTypeFromCode(int64_t code);
// The type for which `name_of` gives `name`; none for an empty one.
std::optional<ElementType> TypeNamed(std::string_view name,
                                     std::string_view (*name_of)(ElementType));

inline size_t SizeOf(ElementType type) { return Traits(type).size; }
inline bool IsFloating(ElementType type) { return type >= ElementType::kFloat16; }
inline bool IsComplex(ElementType type) {
  return type == ElementType::kComplex64 || type == ElementType::kComplex128;
}
inline bool IsFloat8(ElementType type) { return type >= ElementType::kFloat8E4m3; }
inline bool IsSignedInteger(ElementType type) {
  return type >= ElementType::kInt8 && type <= ElementType::kInt64;
}

// The type of a complex number's parts; any other type is its own component.
ElementType ComponentType(ElementType type);
inline size_t ComponentCount(ElementType type) { return IsComplex(type) ? 2 : 1; }

// The precision in which two types are compared. Its epsilon is 0 when both are integers.
struct Precision {
  int mantissa_bits = 0;
  double epsilon = 0;
  double min_normal = 0;

  // The 8-bit and 16-bit types and tf32 only hold values: the arithmetic on them is float32's.
  [[nodiscard]] bool is_storage() const { return epsilon > 0x1p-23; }
  [[nodiscard]] double arithmetic_epsilon() const { return is_storage() ? 0x1p-23 : epsilon; }
};
Precision PrecisionOf(ElementType type);
Precision Coarser(const Precision& first, const Precision& second);
inline Precision CoarserPrecision(ElementType first, ElementType second) {
  return Coarser(PrecisionOf(first), PrecisionOf(second));
}
// For --precision; that of integers for an empty name. Throws Error.
Precision PrecisionNamed(std::string_view name);

float Float16ToFloat(uint16_t bits);
float Bfloat16ToFloat(uint16_t bits);
// By the bits of an 8-bit floating-point type.
const std::array<float, 256>& Float8Values(ElementType type);

// Converts `count` scalars of a type that is not complex. 64-bit integers may be rounded.
void ToDoubles(ElementType type, const std::byte* data, size_t count, double* out);
// The reverse, to the nearest values of a floating-point type.
void FromDoubles(ElementType type, const double* numbers, size_t count, std::byte* out);

// Wide enough for the difference of any two integer cells.
__extension__ using WideInteger = __int128;
WideInteger LoadInteger(ElementType type, const std::byte* data);

// One cell, kept in its own type so that it prints and compares exactly.
struct Value {
  ElementType type = ElementType::kFloat64;
  std::array<std::byte, 16> bytes{};

  static Value Load(ElementType type, const void* data);
  // The nearest value of `type`; none if an integer type cannot hold `number` exactly.
  static std::optional<Value> Nearest(ElementType type, double number);

  [[nodiscard]] double Real() const;
  [[nodiscard]] double Imaginary() const;
  [[nodiscard]] WideInteger Integer() const { return LoadInteger(type, bytes.data()); }
  // The same number in another type, if that type can hold it.
  [[nodiscard]] std::optional<Value> As(ElementType other) const;

  bool operator==(const Value&) const = default;
};

}  // namespace stagescope
