#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace stagescope {

// Gives each of `shorter` items a partner among `longer` items, keeping their order, so that the
// sum of `likeness(short_item, long_item)` is greatest. Ties go to the earliest partners, and so
// does a problem too large to solve quickly.
std::vector<size_t> AlignInOrder(size_t shorter, size_t longer,
                                 const std::function<double(size_t, size_t)>& likeness);

}  // namespace stagescope
