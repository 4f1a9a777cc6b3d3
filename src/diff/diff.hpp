#pragma once

#include "diff/result.hpp"

namespace stagescope {

// Every verdict on two runs comes from here. Throws Error if an array cannot be read, or if there
// is nothing to compare.
DiffResult Diff(const Trace& reference, const Trace& run, const DiffOptions& options,
                Progress& progress);

}  // namespace stagescope
