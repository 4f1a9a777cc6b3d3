#include "trace/conform.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "trace/view.hpp"

namespace stagescope {

const Shape& WholeShape(const FieldInfo& field) {
  return field.found->whole.empty() ? field.shape : field.found->whole;
}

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
  return field.found && field.terms.run_slice.empty() && reference.captures()[capture].has_values;
}

ExpectedField ReadExpected(const Trace& reference, CaptureId capture) {
  ExpectedField field{reference.SideOf(capture), reference.FieldOf(capture)};
  field.cells.resize(field.info.bytes());
  ArrayView::Of(reference, capture)
      .CopyTo(reinterpret_cast<std::byte*>(field.cells.data()), field.info.order);
  return field;
}

std::vector<int64_t> PlacesOf(const FieldInfo& field, std::optional<Order> order) {
  std::vector<int64_t> places(field.cells());
  const int64_t first = field.found->first;
  if (places.empty() || field.shape.size() < 2) {
    std::iota(places.begin(), places.end(), first);
    return places;
  }
  const Shape& whole = WholeShape(field);
  const Shape steps = DenseStrides(whole, order.value_or(field.order));
  const int64_t start =
      order ? Offset(Unravel(static_cast<uint64_t>(first), whole, field.order), steps) : first;
  const size_t fastest = NthFastestAxis(0, whole.size(), field.order);
  Shape rows = field.shape;
  rows[fastest] = 1;
  Index row(rows.size());
  auto place = places.begin();
  do {
    const int64_t offset = start + Offset(row, steps);
    for (int64_t i = 0; i < field.shape[fastest]; ++i) *place++ = offset + (i * steps[fastest]);
  } while (Advance(row, rows, field.order));
  return places;
}

uint64_t ReachOf(const FieldInfo& field) {
  if (field.found->whole.empty()) return field.bytes();
  const int64_t last =
      OffsetsTouched(field.shape, DenseStrides(field.found->whole, field.order)).highest;
  return static_cast<uint64_t>(last + 1) * SizeOf(field.type);
}

Fit FitOf(const FieldInfo& expected, const FieldInfo& own) {
  if (!AreOfOneKind(expected, own)) return Fit::kNot;
  const Shape& theirs = WholeShape(expected);
  const Shape& shape = WholeShape(own);
  // A flat variable may have been given rows, which say nothing of its extent.
  const auto is_flat = [](const Shape& of) {
    return of.size() < 2 || of.front() == Found::kAnyRows;
  };
  if (is_flat(shape) || is_flat(theirs)) return Fit::kInMemoryOrder;
  if (CellCount(shape) != CellCount(theirs)) return Fit::kNot;
  const bool is_reversed = std::equal(shape.rbegin(), shape.rend(), theirs.begin(), theirs.end());
  return own.order != expected.order && shape == theirs && !is_reversed ? Fit::kByIndex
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
    std::memcpy(&result.cells[cell * size], value == nullptr ? untouched.bytes.data() : value,
                size);
  };
  const auto put_theirs = [&](uint64_t cell) {
    const auto value = Value::Load(theirs.type, expected.At(cell)).As(own.type);
    put(cell, value ? value->bytes.data() : nullptr);
  };
  // Fortran counts from 1 where C counts from 0, and their handles have nothing in common.
  result.is_rebased =
      theirs.from_fortran != own.from_fortran && !IsFloating(theirs.type) && !IsFloating(own.type);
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
    // A lone integer may as well be a count, unless it is where the indices begin.
    if (result.is_rebased && theirs.cells() == 1) {
      result.is_rebased =
          LoadInteger(theirs.type, expected.At(cell)) + LoadInteger(own.type, value) == 1;
    }
  }
  for (uint64_t cell = 0; result.is_rebased && cell < theirs.cells(); ++cell) {
    if (expected.Has(cell)) put_theirs(cell);
  }
  result.info.found->is_rebased = result.is_rebased && expected.side == Side::kOutput;
  return result;
}

}  // namespace stagescope
