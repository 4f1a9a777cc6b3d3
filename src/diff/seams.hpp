#pragma once

#include "diff/result.hpp"

namespace stagescope {

// For a finding in a joined run: says where its cells are, whether they lie where pieces meet, and
// whether a halo there is out of date.
void ExplainSeams(const FieldPair& pair, const Criterion& criterion, Finding& finding);

}  // namespace stagescope
