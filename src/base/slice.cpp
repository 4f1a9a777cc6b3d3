#include "base/slice.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {

Slice SliceSpec::Within(int64_t extent) const {
  const auto position = [extent](int64_t number) { return number < 0 ? number + extent : number; };
  if (!is_range) {
    const int64_t index = position(start.value_or(0));
    if (index >= 0 && index < extent) return {.start = index, .is_range = false};
    throw Error("the index " + std::to_string(start.value_or(0)) +
                " is out of range for an axis of " + std::to_string(extent) + " cells");
  }
  // Backwards, the positions run from the last to one before the first.
  const int64_t before = step > 0 ? 0 : -1;
  const auto bound = [&](const std::optional<int64_t>& number, bool at_start) {
    return number ? std::clamp(position(*number), before, extent + before)
                  : before + (at_start ? 0 : extent);
  };
  const int64_t first = bound(start, step > 0);
  const int64_t distance = (bound(stop, step < 0) - first) * (step > 0 ? 1 : -1);
  if (distance <= 0) return {0, 0, 1};
  return {first, 1 + ((distance - 1) / std::abs(step)), step};
}

std::vector<SliceSpec> ParseSlices(std::string_view text) {
  constexpr int64_t kLargest = int64_t{1} << 48;
  std::vector<SliceSpec> slices;
  if (Trimmed(text).empty()) return slices;
  for (const std::string_view item : SplitUnescaped(text, ',')) {
    const auto parts = SplitUnescaped(item, ':');
    const auto number = [&](size_t i) -> std::optional<int64_t> {
      if (i >= parts.size() || (Trimmed(parts[i]).empty() && parts.size() > 1)) return std::nullopt;
      const auto parsed = ParseNumber<int64_t>(Trimmed(parts[i]));
      if (!parsed || parts.size() > 3 || (i == 2 && parsed == 0)) {
        throw Error(Quoted(Trimmed(item)) +
                    " is not an index or a range. Write 3, 0:4, ::2 or ':'");
      }
      return std::clamp(*parsed, -kLargest, kLargest);
    };
    slices.push_back({number(0), number(1), number(2).value_or(1), parts.size() > 1});
  }
  return slices;
}

}  // namespace stagescope
