#include "live/replace.hpp"

#include <cmath>
#include <cstring>

#include "verdict/constants.hpp"

namespace stagescope {
namespace {

constexpr size_t kScalarsAtOnce = 1024;

// False if the run's type cannot hold a value.
bool Convert(const CellFormat& format, const std::byte* from, size_t cells, std::byte* to) {
  const ElementType source = format.reference_type;
  const ElementType target = format.run_type;
  const bool is_quick =
      IsFloating(source) && IsFloating(target) && IsComplex(source) == IsComplex(target);
  const size_t parts = ComponentCount(source);
  std::array<double, kScalarsAtOnce> numbers{};
  for (size_t at = 0; is_quick && at < cells * parts; at += numbers.size()) {
    const size_t count = std::min(numbers.size(), (cells * parts) - at);
    ToDoubles(ComponentType(source), from + (at * SizeOf(source) / parts), count, numbers.data());
    FromDoubles(ComponentType(target), numbers.data(), count, to + (at * SizeOf(target) / parts));
  }
  for (size_t i = 0; (!is_quick || format.run_fill) && i < cells; ++i) {
    const Value value = Value::Load(source, from + (i * SizeOf(source)));
    const bool is_fill = format.run_fill && value == format.reference_fill;
    if (is_quick && !is_fill) continue;
    const std::optional<Value> cell = is_fill ? format.run_fill : value.As(target);
    if (!cell) return false;
    std::memcpy(to + (i * SizeOf(target)), cell->bytes.data(), SizeOf(target));
  }
  return true;
}

// Dense, in the run's type. Null if that cannot hold them.
std::byte* ReferenceValues(const ArrayPair& arrays, Order order) {
  auto& [original, converted] = OfThisThread<std::array<Buffer, 2>>([] {});
  const CellFormat& format = arrays.format;
  const uint64_t cells = arrays.reference.cells();
  std::byte* values = original.Reserve(cells * SizeOf(format.reference_type));
  arrays.reference.CopyTo(values, order);
  if (format.reference_type == format.run_type && format.reference_fill == format.run_fill)
    return values;
  std::byte* out = converted.Reserve(cells * SizeOf(format.run_type));
  return Convert(format, values, cells, out) ? out : nullptr;
}

bool HaloDiffers(const FieldPair& pair) {
  if (pair.DeclaredHalo().empty()) return false;
  Progress unused;
  const Comparison comparison = Compare(pair, std::nullopt, unused);
  return comparison.halo.mismatches() > 0 ||
         comparison.halo.max_abs >
             PeakLimit(pair.precision().epsilon) * comparison.interior.reference_scale;
}

void Scatter(const std::byte* values, const Shape& shape, const FieldInfo& field, std::byte* to) {
  const size_t size = SizeOf(field.type);
  CopyStrided({values, shape, DenseStrides(shape, field.order, static_cast<int64_t>(size)), size},
              to, field.strides);
}

}  // namespace

bool ReplaceWithReference(const FieldPair& pair, const std::optional<Nudge>& nudge, bool is_port,
                          std::byte* data) {
  const FieldInfo& field = pair.run_field();
  const bool nudges = nudge && IsFloating(field.type);
  if (!nudges && pair.SameHash()) return true;
  ArrayPair arrays = ArrayPair::Of(pair);
  // A halo fails nothing by itself, so a wrong one must stay for the next stage to show it. So too
  // in the port's twins, where mending it would count as noise.
  if (is_port && HaloDiffers(pair)) {
    Index origin = std::move(arrays.origin);
    origin.resize(arrays.halo.size());
    for (size_t axis = 0; axis < origin.size(); ++axis) origin[axis] += arrays.halo[axis].lower;
    arrays = arrays.Interior();
    arrays.origin = std::move(origin);
  }
  std::byte* values = ReferenceValues(arrays, field.order);
  if (values == nullptr) return false;
  if (nudges) NudgeCells(*nudge, field.type, arrays.format.run_fill, values, arrays.run.cells());
  Scatter(values, arrays.shape(), field, data + Offset(arrays.origin, field.strides));
  return true;
}

NudgedInput NudgeInput(const FieldPair& pair, const Nudge& nudge) {
  const FieldInfo& field = pair.run_field();
  const ArrayPair arrays = ArrayPair::Of(pair);
  const std::byte* original = ReferenceValues(arrays, field.order);
  if (original == nullptr || arrays.shape() != field.shape) return {};
  std::string cells(reinterpret_cast<const char*>(original), field.bytes());
  auto* nudged = reinterpret_cast<std::byte*>(cells.data());
  NudgeCells(nudge, field.type, arrays.format.run_fill, nudged, field.cells());
  if (pair.SameHash()) return {std::move(cells)};

  const ElementType type = ComponentType(field.type);
  const size_t size = SizeOf(type);
  bool changes = false;
  bool is_farther = false;
  size_t offset = 0;
  arrays.run.Stream(field.order, [&](std::span<const std::byte> bytes) {
    std::array<std::array<double, kScalarsAtOnce>, 3> numbers;
    auto& [theirs, moved, own] = numbers;
    for (size_t at = 0, length = 0; at < bytes.size(); at += length, offset += length) {
      length = std::min(kScalarsAtOnce * size, bytes.size() - at);
      if (std::memcmp(&bytes[at], nudged + offset, length) == 0) continue;
      ToDoubles(type, original + offset, length / size, theirs.data());
      ToDoubles(type, nudged + offset, length / size, moved.data());
      ToDoubles(type, &bytes[at], length / size, own.data());
      for (size_t i = 0; i < length / size; ++i) {
        if (own[i] == moved[i]) continue;
        const bool keeps = !(std::abs(own[i] - theirs[i]) < std::abs(moved[i] - theirs[i]));
        if (keeps) std::memcpy(nudged + offset + (i * size), &bytes[at + (i * size)], size);
        (keeps ? is_farther : changes) = true;
      }
    }
  });
  return {changes ? std::move(cells) : "", is_farther};
}

void Overwrite(const FieldInfo& field, const std::string& cells, std::byte* data) {
  Scatter(reinterpret_cast<const std::byte*>(cells.data()), field.shape, field, data);
}

}  // namespace stagescope
