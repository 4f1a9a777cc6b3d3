#pragma once

#include "verdict/printed_numbers.hpp"

namespace stagescope {

// Of raw bytes of one size and of unknown types: where the first four lie that rounding does not
// explain.
std::optional<size_t> FirstOtherWord(const Versions& bytes, const Allowance& allowance);

}  // namespace stagescope
