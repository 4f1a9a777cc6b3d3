#include "trace/conform.hpp"

#include <algorithm>
#include <cstring>

#include "trace/view.hpp"

namespace stagescope {

Value UntouchedValue(ElementType type) {
  // Finite and negative in every type, and no number that a program would choose.
  constexpr uint64_t kPattern = 0xF5AD'C0DE'5C0F'E5EDULL;
  const size_t size = SizeOf(ComponentType(type));
  const uint64_t bits = kPattern >> (64 - (8 * size));
  Value value{type};
  for (size_t part = 0; part < ComponentCount(type); ++part)
    std::memcpy(&value.bytes[part * size], &bits, size);
  return value;
}

bool ExpectedField::Has(uint64_t cell) const {
  return !info.fill || std::memcmp(At(cell), info.fill->bytes.data(), SizeOf(info.type)) != 0;
}

bool CanConformTo(const Trace& reference, CaptureId capture) {
  const FieldInfo& field = reference.FieldOf(capture);
  return field.found_at && field.terms.run_slice.empty() && reference.captures()[capture].has_values;
}

ExpectedField ReadExpected(const Trace& reference, CaptureId capture) {
  ExpectedField field{reference.SideOf(capture), reference.FieldOf(capture)};
  field.cells.resize(field.info.bytes());
  ArrayView::Of(reference, capture)
      .CopyTo(reinterpret_cast<std::byte*>(field.cells.data()), field.info.order);
  return field;
}

Fit FitOf(const FieldInfo& expected, const Shape& shape, Order order) {
  if (shape.size() < 2 || expected.shape.size() < 2) return Fit::kInMemoryOrder;
  if (CellCount(shape) != expected.cells()) return Fit::kNot;
  const bool is_reversed = std::equal(shape.rbegin(), shape.rend(), expected.shape.begin(),
                                      expected.shape.end());
  return order != expected.order && shape == expected.shape && !is_reversed ? Fit::kByIndex
                                                                            : Fit::kInMemoryOrder;
}

Conformed Conform(const ExpectedField& expected, const FieldInfo& own, const CellSource& source) {
  const FieldInfo& theirs = expected.info;
  const size_t size = SizeOf(own.type);
  const Value untouched = UntouchedValue(own.type);
  Conformed result{theirs, std::string(theirs.cells() * size, '\0')};
  result.info.name = own.name;
  result.info.type = own.type;
  result.info.terms = {};
  result.info.fill.reset();
  result.info.strides = DenseStrides(theirs.shape, theirs.order, static_cast<int64_t>(size));
  const auto put = [&](uint64_t cell, const std::byte* value) {
    if (value == nullptr) result.info.fill = untouched;
    std::memcpy(&result.cells[cell * size], value == nullptr ? untouched.bytes.data() : value, size);
  };
  const auto put_theirs = [&](uint64_t cell) {
    const auto value = Value::Load(theirs.type, expected.At(cell)).As(own.type);
    put(cell, value ? value->bytes.data() : nullptr);
  };
  // Fortran counts from 1 where C counts from 0, and their handles have nothing in common.
  result.is_rebased = theirs.from_fortran != own.from_fortran && !IsFloating(theirs.type) &&
                      !IsFloating(own.type);
  const int base = theirs.from_fortran ? 1 : -1;
  const bool may_be_a_handle = expected.side == Side::kInput && theirs.cells() == 1;
  for (uint64_t cell = 0; cell < theirs.cells(); ++cell) {
    const std::byte* value = expected.Has(cell) ? source(cell) : nullptr;
    if (value == expected.At(cell)) {
      put_theirs(cell);
      continue;
    }
    put(cell, value);
    if (!result.is_rebased || !expected.Has(cell) || may_be_a_handle) continue;
    result.is_rebased = value != nullptr && LoadInteger(theirs.type, expected.At(cell)) ==
                                                LoadInteger(own.type, value) + base;
  }
  for (uint64_t cell = 0; result.is_rebased && cell < theirs.cells(); ++cell) {
    if (expected.Has(cell)) put_theirs(cell);
  }
  return result;
}

}  // namespace stagescope
