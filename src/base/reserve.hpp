#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace stagescope {

void AdviseHugePages(void* data, size_t bytes);

// Makes room for up to `more` items, which costs nothing until they come. With millions of items,
// regrowing and small pages would otherwise take a third of the time.
template <class Item>
void ReserveLarge(std::vector<Item>& items, size_t more) {
  constexpr size_t kMostBytes = size_t{1} << 30U;
  const size_t wanted = items.size() + std::min(more, kMostBytes / sizeof(Item));
  if (wanted <= items.capacity()) return;
  items.reserve(std::max(wanted, 2 * items.size()));
  AdviseHugePages(items.data(), items.capacity() * sizeof(Item));
}

}  // namespace stagescope
