#include <algorithm>
#include <cmath>
#include <cstring>

#include "hdf/netcdf.hpp"

namespace stagescope::hdf {
namespace {

// With the roundings of numpy, which computes in the wider of the two types.
void Unpack(const Decoding& decoding, std::span<double> values) {
  for (double& value : values) {
    value *= decoding.scale;
    if (decoding.scales_in_float32) value = static_cast<float>(value);
    value += decoding.offset;
  }
}

bool IsOutside(const Decoding& decoding, const std::byte* cell, double value) {
  const auto is_less = [&](const Value& bound, bool is_upper) {
    // Inf stays, since it is more likely a fault than a mark.
    if (IsFloating(decoding.stored))
      return std::isfinite(value) && (is_upper ? value > bound.Real() : value < bound.Real());
    const WideInteger integer = LoadInteger(decoding.stored, cell);
    return is_upper ? integer > bound.Integer() : integer < bound.Integer();
  };
  return (decoding.least && is_less(*decoding.least, false)) ||
         (decoding.most && is_less(*decoding.most, true));
}

// Calls `mask` for each cell that has one of the missing values.
template <class Bits>
void FindMissing(const Decoding& decoding, const std::byte* in, size_t cells, const auto& mask) {
  for (const Value& missing : decoding.missing) {
    Bits wanted = 0;
    std::memcpy(&wanted, missing.bytes.data(), sizeof wanted);
    for (size_t i = 0; i < cells; ++i) {
      if (reinterpret_cast<const Bits*>(in)[i] == wanted) mask(i);
    }
  }
}

}  // namespace

std::shared_ptr<const ArrayReader> Decoded(std::shared_ptr<const ArrayReader> stored,
                                           Decoding decoding, const FieldInfo& field) {
  // A NaN stays one, so that it can be found.
  std::erase_if(decoding.missing, [&](const Value& value) {
    return std::isnan(value.Real()) || (!decoding.is_packed && value == field.fill);
  });
  const bool has_range = decoding.least || decoding.most;
  if (!decoding.is_packed && !has_range && decoding.missing.empty()) return stored;
  const Value fill = field.fill.value_or(Value{});
  return ReaderOf([=, type = field.type](uint64_t offset, size_t size, Buffer& scratch) {
    const size_t from = SizeOf(decoding.stored);
    const size_t to = SizeOf(type);
    const size_t cells = size / to;
    Buffer raw;
    const std::byte* in = stored->Read(offset / to * from, cells * from, raw);
    std::byte* out = scratch.Reserve(size);
    const auto mask = [&](size_t i) { std::memcpy(out + (i * to), fill.bytes.data(), to); };
    if (!decoding.is_packed) std::memcpy(out, in, size);
    std::array<double, 1024> block{};
    for (size_t first = 0; first < cells && (decoding.is_packed || has_range);
         first += block.size()) {
      const std::span values(block.data(), std::min(block.size(), cells - first));
      ToDoubles(decoding.stored, in + (first * from), values.size(), values.data());
      std::array<bool, block.size()> outside{};
      for (size_t i = 0; has_range && i < values.size(); ++i)
        outside[i] = IsOutside(decoding, in + ((first + i) * from), values[i]);
      if (decoding.is_packed) {
        Unpack(decoding, values);
        FromDoubles(type, values.data(), values.size(), out + (first * to));
      }
      for (size_t i = 0; has_range && i < values.size(); ++i) {
        if (outside[i]) mask(first + i);
      }
    }
    if (from == 1) FindMissing<uint8_t>(decoding, in, cells, mask);
    if (from == 2) FindMissing<uint16_t>(decoding, in, cells, mask);
    if (from == 4) FindMissing<uint32_t>(decoding, in, cells, mask);
    if (from == 8) FindMissing<uint64_t>(decoding, in, cells, mask);
    return out;
  });
}

Decoding DecodingOf(const std::function<std::vector<Value>(const char*)>& attribute,
                    bool is_unsigned, const Value& default_fill, FieldInfo& field) {
  const ElementType declared = field.type;
  if (IsSignedInteger(declared) && is_unsigned)
    field.type = static_cast<ElementType>(static_cast<int>(declared) + 4);
  const ElementType stored = field.type;
  // None unless the variable's type holds them all exactly.
  const auto cells = [&](const char* name) {
    std::vector<Value> values;
    for (const Value& given : attribute(name)) {
      const auto cell = given.As(declared);
      if (!cell || (cell->Real() != given.Real() && !std::isnan(given.Real())))
        return std::vector<Value>();
      values.push_back(Value::Load(stored, cell->bytes.data()));
    }
    return values;
  };
  Decoding decoding{.stored = stored, .missing = cells("_FillValue")};
  const bool has_own_fill = !decoding.missing.empty();
  // One of a wider type is common, and meant all the same.
  for (const Value& given : attribute("missing_value")) {
    if (const auto cell = given.As(declared))
      decoding.missing.push_back(Value::Load(stored, cell->bytes.data()));
  }
  const std::vector<Value> range = cells("valid_range");
  if (const auto least = range.size() == 2 ? range : cells("valid_min"); !least.empty())
    decoding.least = least.front();
  if (const auto most = range.size() == 2 ? range : cells("valid_max"); !most.empty())
    decoding.most = most.back();
  const std::vector<Value> scale = attribute("scale_factor");
  const std::vector<Value> offset = attribute("add_offset");
  if (!scale.empty()) decoding.scale = scale[0].Real();
  if (!offset.empty()) decoding.offset = offset[0].Real();
  decoding.is_packed =
      decoding.scale != 1 || decoding.offset != 0 || (!scale.empty() && !offset.empty());
  // What the library returns for cells that were never written. Among plain integers it can stay.
  const bool is_plain = !IsFloating(stored) && !decoding.is_packed && decoding.missing.empty() &&
                        !decoding.least && !decoding.most;
  if (!has_own_fill && !is_plain && stored == declared) decoding.missing.push_back(default_fill);
  if (!is_plain) {
    field.fill = decoding.missing.empty() ? Value::Load(stored, default_fill.bytes.data())
                                          : decoding.missing.front();
  }
  if (!decoding.is_packed) return decoding;
  const auto fits_float32 = [](ElementType type) {
    return type == ElementType::kFloat32 || SizeOf(type) <= 2;
  };
  const auto is_narrow = [&](const std::vector<Value>& given) {
    return given.empty() || fits_float32(given[0].type);
  };
  const auto is_float32 = [](const std::vector<Value>& given) {
    return !given.empty() && given[0].type == ElementType::kFloat32;
  };
  decoding.scales_in_float32 =
      fits_float32(stored) && is_narrow(scale) && (IsFloating(stored) || is_float32(scale));
  const bool stays_narrow = fits_float32(stored) && is_narrow(scale) && is_narrow(offset) &&
                            (decoding.scales_in_float32 || is_float32(offset));
  field.type = stays_narrow ? ElementType::kFloat32 : ElementType::kFloat64;
  field.fill = Value::Nearest(field.type,
                              field.fill && std::isnan(field.fill->Real()) ? NAN : NC_FILL_DOUBLE);
  return decoding;
}

}  // namespace stagescope::hdf
