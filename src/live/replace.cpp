#include "live/replace.hpp"

#include <cstring>

#include "verdict/noise_limits.hpp"

namespace stagescope {
namespace {

std::optional<Value> Converted(const Value& value, const CellFormat& format) {
  if (format.run_fill && value == format.reference_fill) return format.run_fill;
  if (!IsComplex(value.type) || !IsComplex(format.run_type)) return value.As(format.run_type);
  const ElementType part = ComponentType(format.run_type);
  Value cell = Value::Nearest(format.run_type, value.Real()).value_or(Value{});
  std::memcpy(&cell.bytes[SizeOf(part)],
              Value::Nearest(part, value.Imaginary()).value_or(Value{}).bytes.data(), SizeOf(part));
  return cell;
}

bool HaloDiffers(const FieldPair& pair) {
  if (pair.DeclaredHalo().empty()) return false;
  Progress unused;
  const Comparison comparison = Compare(pair, std::nullopt, unused);
  return comparison.halo.mismatches() > 0 ||
         comparison.halo.max_abs >
             RoundingLimit(pair.precision().epsilon) * comparison.interior.reference_scale;
}

}  // namespace

bool ReplaceWithReference(const FieldPair& pair, std::byte* data) {
  const FieldInfo& field = pair.run_field();
  ArrayPair arrays = ArrayPair::Of(pair);
  // A halo fails nothing by itself, so a wrong one must stay for the next stage to show it.
  if (HaloDiffers(pair)) {
    Index origin = std::move(arrays.origin);
    origin.resize(arrays.halo.size());
    for (size_t axis = 0; axis < origin.size(); ++axis) origin[axis] += arrays.halo[axis].lower;
    arrays = arrays.Interior();
    arrays.origin = std::move(origin);
  }
  const CellFormat& format = arrays.format;
  const uint64_t cells = arrays.reference.cells();
  const size_t size = SizeOf(field.type);
  Buffer original;
  Buffer converted;
  std::byte* values = original.Reserve(cells * SizeOf(format.reference_type));
  arrays.reference.CopyTo(values, field.order);
  if (format.reference_type != format.run_type || format.reference_fill != format.run_fill) {
    std::byte* out = converted.Reserve(cells * size);
    for (uint64_t i = 0; i < cells; ++i) {
      const auto cell = Converted(
          Value::Load(format.reference_type, values + (i * SizeOf(format.reference_type))), format);
      if (!cell) return false;
      std::memcpy(out + (i * size), cell->bytes.data(), size);
    }
    values = out;
  }
  CopyStrided({values, arrays.shape(),
               DenseStrides(arrays.shape(), field.order, static_cast<int64_t>(size)), size},
              data + Offset(arrays.origin, field.strides), field.strides);
  return true;
}

}  // namespace stagescope
