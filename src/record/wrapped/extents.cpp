#include "record/wrapped/extents.hpp"

#include <algorithm>
#include <numeric>

#include "base/limits.hpp"
#include "trace/conform.hpp"

namespace stagescope::wrapped {
namespace {

// A field may have so many cells that were not touched, or so many times those that were.
constexpr int64_t kFewCells = 512;
constexpr int64_t kMostSpread = 4;

bool IsWorthIt(int64_t cells, const std::vector<int64_t>& places) {
  return cells <= kFewCells + (kMostSpread * std::ssize(places));
}

// Makes the field the least box that holds the places, in a variable of its present shape.
void Shrink(FieldInfo& field, const std::vector<int64_t>& places) {
  const Shape steps = DenseStrides(field.shape, field.order);
  field.found->whole = field.shape;
  field.lower_bounds.resize(steps.size());
  int64_t first = 0;
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    int64_t lowest = INT64_MAX;
    int64_t highest = 0;
    for (const int64_t place : places) {
      const int64_t index = place / steps[axis] % field.found->whole[axis];
      lowest = std::min(lowest, index);
      highest = std::max(highest, index);
    }
    field.shape[axis] = highest - lowest + 1;
    field.lower_bounds[axis] += lowest;
    first += lowest * steps[axis];
  }
  field.found->first = first;
  if (steps.size() == 1) field.found->whole.clear();
}

// Makes it rows, if the places come in short runs at even steps, as a column's or a level's do.
void FoldIntoRows(FieldInfo& field, const std::vector<int64_t>& places) {
  int64_t step = 0;
  for (size_t i = 1; i < places.size(); ++i) {
    if (places[i] != places[i - 1] + 1) step = std::gcd(step, places[i] - places[0]);
  }
  if (step < kMostSpread) return;
  int64_t width = 0;
  for (const int64_t place : places) width = std::max(width, ((place - places[0]) % step) + 1);
  field.shape = {((places.back() - places[0]) / step) + 1, width};
  field.found->whole = {Found::kAnyRows, step};
  field.lower_bounds.clear();
}

}  // namespace

FieldInfo WholeField(const Variable& variable) {
  FieldInfo field{.name = variable.name.substr(0, kMaxNameBytes), .type = variable.type};
  field.found.emplace();
  field.from_fortran = variable.is_fortran;
  field.found->is_private = variable.role == Role::kLocal;
  if (!variable.has_shape || variable.shape.size() > kMaxDimensions) return field;
  field.shape = variable.shape;
  if (!variable.is_fortran) return field;
  field.order = field.shape.size() > 1 ? Order::kColumnMajor : Order::kRowMajor;
  field.lower_bounds.assign(variable.lower_bounds.rbegin(), variable.lower_bounds.rend());
  std::ranges::reverse(field.shape);
  return field;
}

FieldInfo FieldAround(const Variable& variable, const std::vector<int64_t>& places) {
  FieldInfo field = WholeField(variable);
  if (variable.has_shape && field.shape.size() == variable.shape.size()) {
    if (!IsWorthIt(variable.cells(), places)) Shrink(field, places);
    return field;
  }
  field.shape = {places.back() + 1};
  if (IsWorthIt(field.shape[0], places)) return field;
  Shrink(field, places);
  if (!IsWorthIt(field.shape[0], places)) FoldIntoRows(field, places);
  return field;
}

std::vector<Address> AddressesOf(const Variable& variable, const std::vector<int64_t>& places) {
  std::vector<int64_t> ends;
  ends.reserve(variable.pieces.size());
  for (const Piece& piece : variable.pieces)
    ends.push_back((ends.empty() ? 0 : ends.back()) + piece.count);
  // The reference says how long the array is, so the next variable does not end it.
  if (ends.size() == 1) ends[0] = std::max(ends[0], variable.pieces[0].most);
  std::vector<Address> addresses;
  addresses.reserve(places.size());
  for (const int64_t place : places) {
    const auto number = static_cast<size_t>(std::ranges::upper_bound(ends, place) - ends.begin());
    const Piece* piece = number < ends.size() ? &variable.pieces[number] : nullptr;
    const int64_t inside = place - (number == 0 ? 0 : ends[number - 1]);
    addresses.push_back(
        piece == nullptr ? 0 : piece->first + static_cast<Address>(inside * piece->stride));
  }
  return addresses;
}

}  // namespace stagescope::wrapped
