#pragma once

#include <string>

#include "diff/diff.hpp"

namespace stagescope {

// One object, as docs/reference.md describes it.
std::string DiffJson(const DiffResult& diff);

// What --json prints in place of a result when a command cannot give one.
std::string ErrorJson(const std::string& message);

}  // namespace stagescope
