#pragma once

#include "diff/result.hpp"

namespace stagescope {

// For a result that rests on no finite value at all. Throws Error, saying why, unless a gap does.
void RefuseEmptyComparison(const DiffResult& result);

}  // namespace stagescope
