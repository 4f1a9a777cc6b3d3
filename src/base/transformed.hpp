#pragma once

#include <functional>
#include <type_traits>
#include <vector>

namespace stagescope {

// A vector of what a function makes of each item, or of a member of each.
template <class Items, class Make>
auto Transformed(const Items& items, const Make& make) {
  std::vector<std::decay_t<decltype(std::invoke(make, *items.begin()))>> made;
  made.reserve(items.size());
  for (const auto& item : items) made.push_back(std::invoke(make, item));
  return made;
}

}  // namespace stagescope
