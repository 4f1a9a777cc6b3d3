#pragma once

#include <string>

#include "diff/diff.hpp"

namespace stagescope {

// A test case for each field of each stage, and a failing one for each gap.
std::string DiffJunit(const DiffResult& diff);
// One test case with an error, for when there is no result.
std::string ErrorJunit(const std::string& message);

}  // namespace stagescope
