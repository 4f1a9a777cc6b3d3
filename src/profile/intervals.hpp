#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace stagescope {

class Intervals {
 public:
  void Add(uint64_t begin, uint64_t end) { intervals_.emplace_back(begin, end); }

  // The length of their union.
  uint64_t Covered() {
    std::ranges::sort(intervals_);
    uint64_t covered = 0;
    uint64_t until = 0;
    for (const auto& [begin, end] : intervals_) {
      covered += std::max(end, until) - std::max(begin, until);
      until = std::max(end, until);
    }
    return covered;
  }

 private:
  std::vector<std::pair<uint64_t, uint64_t>> intervals_;
};

}  // namespace stagescope
