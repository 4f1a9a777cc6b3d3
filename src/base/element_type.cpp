#include "base/element_type.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

static_assert(std::endian::native == std::endian::little, "traces are little-endian");

constexpr auto kTraits = std::to_array<TypeTraits>({
    {"bool", 1, 0, 0, 0},
    {"int8", 1, 0, 0, 0},
    {"int16", 2, 0, 0, 0},
    {"int32", 4, 0, 0, 0},
    {"int64", 8, 0, 0, 0},
    {"uint8", 1, 0, 0, 0},
    {"uint16", 2, 0, 0, 0},
    {"uint32", 4, 0, 0, 0},
    {"uint64", 8, 0, 0, 0},
    {"float16", 2, 10, 0x1p-10, 0x1p-14},
    {"bfloat16", 2, 7, 0x1p-7, 0x1p-126},
    {"float32", 4, 23, 0x1p-23, 0x1p-126},
    {"float64", 8, 52, 0x1p-52, 0x1p-1022},
    {"complex64", 8, 23, 0x1p-23, 0x1p-126},
    {"complex128", 16, 52, 0x1p-52, 0x1p-1022},
    {"float8_e4m3fn", 1, 3, 0x1p-3, 0x1p-6},
    {"float8_e5m2", 1, 2, 0x1p-2, 0x1p-14},
});

template <class T>
T LoadAs(const std::byte* data) {
  T value;
  std::memcpy(&value, data, sizeof value);
  return value;
}

template <class T, class Convert>
void ConvertEach(const std::byte* data, size_t count, double* out, Convert convert) {
  for (size_t i = 0; i < count; ++i) {
    out[i] = static_cast<double>(convert(LoadAs<T>(data + (i * sizeof(T)))));
  }
}

// Rounds to an 8-bit or 16-bit floating-point type, ties to even.
uint16_t RoundToNarrow(double number, const TypeTraits& traits, bool has_infinity) {
  const unsigned nan = (1U << ((8 * traits.size) - 1)) - 1;
  const unsigned sign = std::signbit(number) ? nan + 1 : 0U;
  const unsigned infinity = has_infinity ? nan & ~((1U << traits.mantissa_bits) - 1) : nan;
  if (std::isnan(number)) return static_cast<uint16_t>(nan);
  if (std::isinf(number)) return static_cast<uint16_t>(sign | infinity);
  // Adding a power of two that is this much larger rounds away the bits that do not fit.
  const double size = std::min(std::abs(number), 0x1p200);
  const uint64_t exponent = std::bit_cast<uint64_t>(std::max(size, traits.min_normal)) >> 52U;
  const uint64_t shifter = (exponent + 52 - static_cast<uint64_t>(traits.mantissa_bits)) << 52U;
  const uint64_t steps = std::bit_cast<uint64_t>(size + std::bit_cast<double>(shifter)) - shifter;
  const uint64_t binade = exponent - (std::bit_cast<uint64_t>(traits.min_normal) >> 52U);
  const auto bits = static_cast<unsigned>((binade << traits.mantissa_bits) + steps);
  return static_cast<uint16_t>(sign | std::min(bits, infinity));
}

std::optional<Value> FromInteger(ElementType type, WideInteger integer) {
  const Value value = Value::Load(type, &integer);
  if (value.Integer() != integer) return std::nullopt;
  return value;
}

}  // namespace

const TypeTraits& Traits(ElementType type) { return EntryFor(kTraits, type); }

std::optional<ElementType> ElementTypeFromCode(int64_t code) {
  if (code < 1 || code > static_cast<int64_t>(kTraits.size())) return std::nullopt;
  return static_cast<ElementType>(code);
}

std::optional<ElementType> TypeNamed(std::string_view name,
                                     std::string_view (*name_of)(ElementType)) {
  for (int code = 1; const auto type = ElementTypeFromCode(code); ++code) {
    if (!name.empty() && name_of(*type) == name) return type;
  }
  return std::nullopt;
}

ElementType ComponentType(ElementType type) {
  if (type == ElementType::kComplex64) return ElementType::kFloat32;
  if (type == ElementType::kComplex128) return ElementType::kFloat64;
  return type;
}

Precision PrecisionOf(ElementType type) {
  const TypeTraits& traits = Traits(type);
  return {traits.mantissa_bits, traits.epsilon, traits.min_normal};
}

Precision Coarser(const Precision& first, const Precision& second) {
  Precision coarser = first.epsilon > second.epsilon ? first : second;
  coarser.min_normal = std::max(first.min_normal, second.min_normal);
  return coarser;
}

Precision PrecisionNamed(std::string_view name) {
  if (name.empty()) return {};
  if (name == "tf32") return {10, 0x1p-10, 0x1p-126};
  for (const ElementType type :
       {ElementType::kFloat32, ElementType::kFloat16, ElementType::kBfloat16}) {
    if (Traits(type).name == name) return PrecisionOf(type);
  }
  throw Error("--precision is " + Quoted(name) + "; it takes float32, tf32, float16 or bfloat16");
}

float Float16ToFloat(uint16_t bits) {
  const uint32_t exponent = (bits >> 10U) & 0x1FU;
  const uint32_t mantissa = bits & 0x3FFU;
  const uint32_t sign = (bits & 0x8000U) << 16U;
  if (exponent == 0) {
    const float subnormal = static_cast<float>(mantissa) * 0x1p-24F;
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(subnormal));
  }
  const uint32_t wide_exponent = exponent == 0x1F ? 0xFF : exponent + 112;
  return std::bit_cast<float>(sign | (wide_exponent << 23U) | (mantissa << 13U));
}

float Bfloat16ToFloat(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

const std::array<float, 256>& Float8Values(ElementType type) {
  // Both are the upper bits of a float16, E4M3 with its exponent 8 too low.
  static const auto tables = [] {
    std::array<std::array<float, 256>, 2> made{};
    for (unsigned bits = 0; bits < 256; ++bits) {
      const unsigned size = bits & 0x7FU;
      const auto half = static_cast<uint16_t>(((bits - size) << 8U) | (size << 7U));
      made[0][bits] = size == 0x7FU ? NAN : 256 * Float16ToFloat(half);
      made[1][bits] = Float16ToFloat(static_cast<uint16_t>(bits << 8U));
    }
    return made;
  }();
  return tables[type == ElementType::kFloat8E4m3 ? 0 : 1];
}

void ToDoubles(ElementType type, const std::byte* data, size_t count, double* out) {
  const auto same = [](auto value) { return value; };
  switch (type) {
    case ElementType::kFloat64:
      ConvertEach<double>(data, count, out, same);
      break;
    case ElementType::kFloat32:
      ConvertEach<float>(data, count, out, same);
      break;
    case ElementType::kFloat16:
      ConvertEach<uint16_t>(data, count, out, Float16ToFloat);
      break;
    case ElementType::kBfloat16:
      ConvertEach<uint16_t>(data, count, out, Bfloat16ToFloat);
      break;
    case ElementType::kFloat8E4m3:
    case ElementType::kFloat8E5m2:
      ConvertEach<uint8_t>(data, count, out,
                           [&values = Float8Values(type)](uint8_t bits) { return values[bits]; });
      break;
    default:
      for (size_t i = 0, size = SizeOf(type); i < count; ++i) {
        out[i] = static_cast<double>(LoadInteger(type, data + (i * size)));
      }
  }
}

void FromDoubles(ElementType type, const double* numbers, size_t count, std::byte* out) {
  const TypeTraits traits = Traits(type);
  const auto each = [&](auto convert) {
    for (size_t i = 0; i < count; ++i) {
      const auto cell = convert(numbers[i]);
      std::memcpy(out + (i * sizeof cell), &cell, sizeof cell);
    }
  };
  if (traits.size == 8) each([](double number) { return number; });
  if (traits.size == 4) each([](double number) { return static_cast<float>(number); });
  if (traits.size == 2) each([&](double number) { return RoundToNarrow(number, traits, true); });
  if (traits.size > 1) return;
  each([&](double number) {
    return static_cast<uint8_t>(RoundToNarrow(number, traits, type == ElementType::kFloat8E5m2));
  });
}

WideInteger LoadInteger(ElementType type, const std::byte* data) {
  switch (type) {
    case ElementType::kBool:
      return *data == std::byte{0} ? 0 : 1;
    case ElementType::kInt8:
      return LoadAs<int8_t>(data);
    case ElementType::kInt16:
      return LoadAs<int16_t>(data);
    case ElementType::kInt32:
      return LoadAs<int32_t>(data);
    case ElementType::kInt64:
      return LoadAs<int64_t>(data);
    case ElementType::kUint8:
      return LoadAs<uint8_t>(data);
    case ElementType::kUint16:
      return LoadAs<uint16_t>(data);
    case ElementType::kUint32:
      return LoadAs<uint32_t>(data);
    default:
      return LoadAs<uint64_t>(data);
  }
}

Value Value::Load(ElementType type, const void* data) {
  Value value{.type = type};
  std::memcpy(value.bytes.data(), data, SizeOf(type));
  return value;
}

std::optional<Value> Value::Nearest(ElementType type, double number) {
  if (!IsFloating(type)) {
    if (!(std::abs(number) <= 0x1p64) || number != std::trunc(number)) return std::nullopt;
    return FromInteger(type, static_cast<WideInteger>(number));
  }
  Value value{.type = type};
  FromDoubles(ComponentType(type), &number, 1, value.bytes.data());
  return value;
}

double Value::Real() const {
  double real = 0;
  ToDoubles(ComponentType(type), bytes.data(), 1, &real);
  return real;
}

double Value::Imaginary() const {
  double imaginary = 0;
  if (IsComplex(type)) ToDoubles(ComponentType(type), &bytes[SizeOf(type) / 2], 1, &imaginary);
  return imaginary;
}

std::optional<Value> Value::As(ElementType other) const {
  if (other == type) return *this;
  if (!IsFloating(type) && !IsFloating(other)) return FromInteger(other, Integer());
  if (Imaginary() != 0) return std::nullopt;
  return Nearest(other, Real());
}

}  // namespace stagescope
