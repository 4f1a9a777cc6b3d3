#pragma once

#include <cstdint>
#include <span>

#include "base/meta.hpp"

// Some meta values count time, such as `step`. The others tell which part of the work a call did,
// such as `block`.
namespace stagescope {

// The values that tell the part, as one number. Those of nested calls combine by exclusive or.
uint64_t PartOf(std::span<const MetaItem> meta);
// Whether a key that tells the part has different values in the two.
bool AreOtherParts(std::span<const MetaItem> first, std::span<const MetaItem> second);
// By the first key that counts time and differs: positive if `second` is later, 0 if there is none.
int CompareTimes(std::span<const MetaItem> first, std::span<const MetaItem> second);

}  // namespace stagescope
