#include "match/padding.hpp"

#include <algorithm>
#include <ranges>

namespace stagescope {

std::vector<std::pair<int64_t, double>> TouchedCells(const ExpectedField& field, bool as_in_c) {
  const bool turns = as_in_c && field.info.from_fortran;
  const std::vector<int64_t> places =
      PlacesOf(field.info, turns ? std::optional(Order::kRowMajor) : std::nullopt);
  std::vector<std::pair<int64_t, double>> cells;
  for (uint64_t cell = 0; cell < places.size(); ++cell) {
    if (field.Has(cell))
      cells.emplace_back(places[cell], Value::Load(field.info.type, field.At(cell)).Real());
  }
  if (turns) std::ranges::sort(cells, {}, &std::pair<int64_t, double>::first);
  return cells;
}

std::optional<Padding> FindPadding(const ExpectedField& reference, const ExpectedField& run,
                                   bool as_in_c) {
  // Here the fastest axis comes first.
  Shape whole = WholeShape(reference.info);
  if (whole.size() < 2 || whole.front() == Found::kAnyRows) return std::nullopt;
  if (reference.info.order == Order::kRowMajor || as_in_c) std::ranges::reverse(whole);
  const auto theirs = TouchedCells(reference, as_in_c);
  const auto own = TouchedCells(run, false);
  if (theirs.empty() || theirs.size() != own.size()) return std::nullopt;
  const auto index_of = [&](size_t cell) {
    return Unravel(static_cast<uint64_t>(theirs[cell].first), whole, Order::kColumnMajor);
  };
  const Index start = index_of(0);
  // Each step is known from the first cell that has moved along its axis, and must fit the others.
  Shape steps(whole.size());
  steps[0] = 1;
  for (size_t cell = 1; cell < own.size(); ++cell) {
    const Index index = index_of(cell);
    int64_t rest = own[cell].first - own[0].first;
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      const int64_t moved = index[axis] - start[axis];
      if (steps[axis] == 0 && moved != 0) steps[axis] = rest / moved;
      rest -= moved * steps[axis];
    }
    if (rest != 0) return std::nullopt;
  }
  Padding padding{whole, own[0].first - Offset(start, steps)};
  for (size_t axis = 1; axis < whole.size(); ++axis) {
    if (steps[axis] <= 0 || steps[axis] % steps[axis - 1] != 0) return std::nullopt;
    padding.within[axis - 1] = steps[axis] / steps[axis - 1];
  }
  if (padding.within == whole) return std::nullopt;
  const Shape& declared = WholeShape(run.info);
  const bool is_declared = declared.size() > 1 && declared.front() != Found::kAnyRows;
  padding.within.back() =
      is_declared ? static_cast<int64_t>(CellCount(declared)) / steps.back()
                  : whole.back() + 1 + (std::max<int64_t>(padding.offset, 0) / steps.back());
  padding.is_declared =
      is_declared && (std::ranges::equal(declared, padding.within) ||
                      std::ranges::equal(declared | std::views::reverse, padding.within));
  if (reference.info.order == Order::kRowMajor) std::ranges::reverse(padding.within);
  return padding;
}

void Pad(const Padding& padding, FieldInfo& field) {
  if (!field.found || field.shape.empty() || padding.within.size() != field.shape.size() ||
      field.cells() == 0 || WholeShape(field).front() == Found::kAnyRows) {
    return;
  }
  const Index start =
      Unravel(static_cast<uint64_t>(field.found->first), WholeShape(field), field.order);
  const int64_t first = padding.offset + Offset(start, DenseStrides(padding.within, field.order));
  if (first < 0 || !std::ranges::equal(field.shape, padding.within, std::less_equal())) return;
  field.found->first = first;
  field.found->whole = padding.within;
}

}  // namespace stagescope
