#pragma once

#include <string>

#include "diff/diff.hpp"

// Both throw Error if this build has no viewer.
namespace stagescope {

std::string ViewerPage();
// The same page with its answers inside: the overview, and the first findings' fields.
std::string DiffHtml(const Trace& reference, const DiffResult& diff);

}  // namespace stagescope
