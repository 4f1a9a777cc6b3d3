#pragma once

#include "record/wrapped/variables.hpp"
#include "trace/field.hpp"

// Which part of a variable becomes a field. A place counts its cells in the order of memory.
namespace stagescope::wrapped {

// With no shape if it has none.
FieldInfo WholeField(const Variable& variable);
// One that has all these places, which are in order: the whole, unless they are a small part of it.
FieldInfo FieldAround(const Variable& variable, const std::vector<int64_t>& places);
// 0 for a place that the variable does not have.
std::vector<Address> AddressesOf(const Variable& variable, const std::vector<int64_t>& places);

}  // namespace stagescope::wrapped
