#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace stagescope {

// Makes room for up to `more` items, which costs nothing until they come. With millions of items,
// regrowing and small pages would otherwise take a third of the time.
template <class Item>
void ReserveLarge(std::vector<Item>& items, size_t more) {
  constexpr size_t kMostBytes = size_t{1} << 30U;
  const size_t wanted = items.size() + std::min(more, kMostBytes / sizeof(Item));
  if (wanted <= items.capacity()) return;
  items.reserve(std::max(wanted, 2 * items.size()));
  constexpr size_t kHugePage = size_t{2} << 20U;
  void* data = items.data();
  size_t bytes = items.capacity() * sizeof(Item);
  if (std::align(kHugePage, 2 * kHugePage, data, bytes) != nullptr) {
    madvise(data, bytes - (bytes % kHugePage), MADV_HUGEPAGE);
  }
}

}  // namespace stagescope
