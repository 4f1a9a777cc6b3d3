#pragma once

#include <vector>

#include "analysis/diff.hpp"

namespace stagescope {

// Compares the pairs on all cores, and on all the processes of the options' team. Throws Error.
std::vector<Comparison> CompareEach(const std::vector<FieldPair>& pairs, const DiffOptions& options,
                                    Progress& progress);

}  // namespace stagescope
