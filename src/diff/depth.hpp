#pragma once

#include "diff/result.hpp"

namespace stagescope {

// Means over the cells that are finite, as shares of the reference's mean size.
struct MeanError {
  double error = 0;
  double noise = 0;  // At least `epsilon`.
};
// `noise` may be null.
MeanError MeasureMeanError(const ArrayPair& arrays, const Noise* noise, double epsilon);

// From the results and the noise of the options.
std::vector<DepthRow> MeasureDepth(const DiffResult& result);
// Fills in `logits`, from the last field of each name that says so.
void MeasureLogits(DiffResult& result);

}  // namespace stagescope
