#pragma once

#include <string>

#include "analysis/diff.hpp"

namespace stagescope {

// One object, as docs/reference.md describes it. With `all`, it lists every field of every call.
std::string DiffJson(const DiffResult& diff, bool all);

// What --json prints in place of a result when a command cannot give one.
std::string ErrorJson(const std::string& message);

}  // namespace stagescope
