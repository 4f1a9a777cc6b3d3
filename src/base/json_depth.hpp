#pragma once

#include <string_view>

namespace stagescope {

inline constexpr int kDeepestJson = 32;

// For before a parse: the parser's own callback for this makes it quadratic.
inline bool IsJsonTooDeep(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kDeepestJson; ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
  }
  return depth > kDeepestJson;
}

}  // namespace stagescope
