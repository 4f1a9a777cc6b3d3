#pragma once

#include <span>
#include <stagescope/detail/value.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace stagescope {

// No more of a value that is not a text is read or shown.
inline constexpr size_t kShownValueBytes = 128;

// "7", "0x7f00", "(32, 8, 1)"
std::string TextOf(const stagescope_value_& value);

// Splits the text of a macro's arguments at the commas that no bracket or quote holds.
std::vector<std::string_view> SplitArguments(std::string_view text);

// "n = 7, 0.5", for the values that the last of `expressions` gave. A literal stands for itself.
std::string NamedValues(std::span<const std::string_view> expressions,
                        std::span<const stagescope_value_> values);

}  // namespace stagescope
