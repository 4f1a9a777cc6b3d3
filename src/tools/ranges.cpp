#include "tools/ranges.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>

namespace stagescope {

int RangeStack::Push(const char* name, const void* domain) {
  const stagescope_call call = BeginRange(name);
  if (count_ == kMaxNesting) return static_cast<int>(count_ + beyond_limit_++);
  ranges_[count_] = {domain, call};
  return static_cast<int>(count_++);
}

int RangeStack::Pop(const void* domain) {
  if (beyond_limit_ > 0) return static_cast<int>(count_ + --beyond_limit_);
  for (size_t at = count_; at-- > 0;) {
    if (ranges_[at].domain != domain) continue;
    stagescope_end(ranges_[at].call);
    std::copy(ranges_ + at + 1, ranges_ + count_, ranges_ + at);
    --count_;
    return static_cast<int>(at);
  }
  static std::atomic_flag warned;
  if (!warned.test_and_set()) {
    (void)std::fputs(
        "stagescope: the program pops a range that it has not pushed; that is ignored\n", stderr);
  }
  return -1;
}

}  // namespace stagescope
