#pragma once

#include <optional>
#include <string>

#include "analysis/diff.hpp"

namespace stagescope {

// Takes the tolerances of Serialbox's compare.py: one for all fields, and a JSON file of those
// that differ, if `path` is not empty. Throws Error.
void ApplyComparePyTolerances(std::optional<double> general, const std::string& path,
                              DiffOptions& options);

}  // namespace stagescope
