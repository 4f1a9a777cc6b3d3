#pragma once

#include <string>

#include "trace/trace.hpp"

namespace stagescope {

// The text of a first stagescope.toml, found by matching the values of the run's early calls with
// the reference's. What it could not match is listed in comments.
std::string SuggestMapping(const Trace& reference, const Trace& run);

}  // namespace stagescope
