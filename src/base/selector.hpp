#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stagescope {

// A user's name for a call: `path#7`, `path@step=7,block=2`, `path#7@rank=3`, or a bare path for
// its first call. A meta value may be the call's own or that of a call around it.
struct CallSelector {
  struct Condition {
    std::string key;
    std::string value;
  };

  std::string path;
  std::optional<uint64_t> number;
  std::vector<Condition> conditions;

  // Throws Error.
  static CallSelector Parse(std::string_view text);
  // Reads back through Parse.
  [[nodiscard]] std::string Text() const;
};

inline constexpr std::string_view kRankKey = "rank";

}  // namespace stagescope
