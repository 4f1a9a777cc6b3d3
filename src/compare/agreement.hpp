#pragma once

#include <optional>
#include <vector>

#include "compare/field_pair.hpp"

// Quick tests of a guess at how two arrays correspond. A wrong one reads little of them.
namespace stagescope {

// An order of the reference's axes under which it equals the run to within `noise`, other than its
// own.
std::optional<std::vector<size_t>> FindPermutation(const ArrayPair& arrays, double noise);

// Whether two views of one shape have finite values to compare, and differ by at most `noise`.
bool AgreeWithin(const ArrayPair& arrays, double noise);

}  // namespace stagescope
