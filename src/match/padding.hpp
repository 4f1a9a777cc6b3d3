#pragma once

#include <optional>
#include <vector>

#include "trace/conform.hpp"
#include "trace/trace.hpp"

// A wrapped port may keep an array in longer or shorter rows than the reference, as with a halo.
namespace stagescope {

struct Padding {
  Shape within;        // The shape of the port's variable, on the axes of the reference's field.
  int64_t offset = 0;  // The cell there, in the order of memory, that has the reference's first.
  bool is_declared = false;  // The port's variable has these rows by its type.
};

// The cells that a call touched, by their places in the variable, and in that order. With
// `as_in_c`, those of a Fortran array are where C has the same indices.
std::vector<std::pair<int64_t, double>> TouchedCells(const ExpectedField& field, bool as_in_c);

// None unless rows of another length put each touched cell of `reference` on one of `run`.
std::optional<Padding> FindPadding(const ExpectedField& reference, const ExpectedField& run,
                                   bool as_in_c);

// Gives a found field the places that its cells have in the port, if they fit there.
void Pad(const Padding& padding, FieldInfo& field);

}  // namespace stagescope
