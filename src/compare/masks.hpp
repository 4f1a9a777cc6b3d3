#pragma once

#include <array>
#include <optional>

#include "trace/field.hpp"

namespace stagescope {

// Programs blank cells with any number that is low enough to count as -Inf. These are the two, if
// the lowest values of two fields are such numbers and are not the same.
std::optional<std::array<Value, 2>> UnequalMasks(const FieldInfo& first, const Summary& of_first,
                                                 const FieldInfo& second, const Summary& of_second);

}  // namespace stagescope
