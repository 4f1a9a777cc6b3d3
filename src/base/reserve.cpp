#include "base/reserve.hpp"

#include <sys/mman.h>

#include <memory>

namespace stagescope {

void AdviseHugePages(void* data, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20U;
  if (std::align(kHugePage, 2 * kHugePage, data, bytes) != nullptr) {
    madvise(data, bytes - (bytes % kHugePage), MADV_HUGEPAGE);
  }
}

}  // namespace stagescope
