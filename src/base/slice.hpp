#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace stagescope {

// Positions start, start + step, ... of one axis.
struct Slice {
  int64_t start = 0;
  int64_t count = 1;
  int64_t step = 1;
  bool is_range = true;
};

// An index or a range as numpy writes it, where a negative number counts from the end.
struct SliceSpec {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
  bool is_range = true;

  // Throws Error if an index is out of range.
  [[nodiscard]] Slice Within(int64_t extent) const;
};

// "2, 1:-1, ::2". Throws Error.
std::vector<SliceSpec> ParseSlices(std::string_view text);

}  // namespace stagescope
