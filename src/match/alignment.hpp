#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace stagescope {

struct Likeness {
  double bits = 0;
  bool is_exact = false;  // No other partner could be more alike.
};

// Gives each of `shorter` items a partner among `longer` items, keeping their order, so that the
// sum of `likeness(short_item, long_item)` is greatest. Ties go to the earliest partners. Of a
// problem too large to solve quickly, it gives only the first items, as far as they are in step.
std::vector<size_t> AlignInOrder(size_t shorter, size_t longer,
                                 const std::function<Likeness(size_t, size_t)>& likeness);

}  // namespace stagescope
