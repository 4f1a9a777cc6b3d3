#pragma once

#include <optional>
#include <string>

#include "verdict/printed_numbers.hpp"

// Files that the two programs of a check have written, in whatever format. These throw Error.
namespace stagescope {

// Where the port's numbers first differ by more than rounding: none if they do not, and empty if
// they cannot be paired.
std::optional<std::string> WhereFilesDiffer(const Versions& paths, const Allowance& allowance);

// Text with no table of real numbers in it.
bool IsLog(const std::string& path);

}  // namespace stagescope
