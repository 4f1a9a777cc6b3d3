#pragma once

#include <cstdint>
#include <vector>

#include "diff/diff.hpp"

namespace stagescope {

// The stage, the side and the name.
using FieldKey = std::tuple<uint32_t, Side, std::string_view>;
FieldKey KeyOf(const DiffResult& diff, uint32_t result);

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
struct StageResolution {
  uint32_t stage;
  double share;
};
// In order of first capture, for the stages with fields that passed without a tolerance.
std::vector<StageResolution> ResolutionByStage(const DiffResult& diff);

// For a port in a coarser precision: the digits to which each output agrees in its worst call,
// against its scale and apart from flips. The fewest first.
struct Digits {
  uint32_t result;
  double digits;
};
std::vector<Digits> DigitsByField(const DiffResult& diff);

// A result's error over the largest that would have counted as noise; 0 if there is no such limit.
double Margin(const DiffResult& diff, uint32_t result);
// The few outputs before the first finding that came nearest to being one, the nearest first.
std::vector<uint32_t> RunnersUp(const DiffResult& diff);

}  // namespace stagescope
