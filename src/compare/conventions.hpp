#pragma once

#include <complex>
#include <vector>

#include "compare/field_pair.hpp"

// Makes the reference follow the run where the two may differ by a Convention. It holds the whole
// field in memory. All throw Error.
namespace stagescope {

// In row-major order, with NaN for fill.
std::vector<std::complex<double>> AllValues(const ArrayView& view,
                                            const std::optional<Value>& fill);

// For each of the run's records along `axis`, the reference's that has the same place when both are
// sorted by these keys.
std::vector<size_t> MatchRecords(std::span<const ArrayPair> keys, size_t axis);
ArrayView WithRecords(const ArrayView& view, size_t axis, std::span<const size_t> records);

// A view that is shaped like the pair's reference, in the order of the run's records.
ArrayView InRunOrder(const FieldPair& pair, ArrayView view);
// The reference, with the run's signs, constants and periods.
ArrayView InRunConvention(const ArrayPair& arrays, const Convention& convention);

}  // namespace stagescope
