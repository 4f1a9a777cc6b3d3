#pragma once

#include <string>

#include "analysis/diff.hpp"
#include "report/style.hpp"

namespace stagescope {

// The answer first. With `all`, every finding and the table of stage against field.
std::string DiffText(const DiffResult& diff, bool all, const Style& style);

}  // namespace stagescope
