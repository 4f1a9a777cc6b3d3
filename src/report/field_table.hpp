#pragma once

#include <cstdint>
#include <vector>

#include "analysis/diff.hpp"

namespace stagescope {

// One field of one stage, over all its calls.
struct FieldRow {
  uint32_t worst = 0;  // The result with the worst standing, and among those the largest error.
  uint64_t calls = 0;
  uint64_t failing_calls = 0;
};

// In order of first capture.
std::vector<FieldRow> TabulateFields(const DiffResult& diff);

// The bad cells of a result, if they were located.
const BadCells* LocatedCells(const DiffResult& diff, uint32_t result);

// The largest share of its field's scale that an error could have had and still passed.
double Resolution(const DiffResult& diff);

}  // namespace stagescope
