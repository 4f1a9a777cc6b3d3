#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compare/field_pair.hpp"

namespace stagescope {

// How far one field moves between runs that differ only by rounding, in the precision in which it
// is being judged.
struct Spread {
  double max = 0;
  double rms = 0;
  uint64_t unequal = 0;
  // The number of cells that the spread effectively rests on: 1 if one cell holds all of it.
  double weight = 0;
  std::vector<std::pair<FieldPair, double>> twins;  // And what their errors are multiplied by.
};

// The share of the cells for which `counts(cell, its_spread)` holds against every twin.
double ShareOfCells(const ArrayPair& arrays, const Spread& spread,
                    const std::function<bool(const CellPair&, double)>& counts);

}  // namespace stagescope
