#include "analysis/taint.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace stagescope {
namespace {

bool CountsTime(std::string_view key) {
  constexpr std::array kWords = {
      "t", "it", "iter", "iteration", "epoch", "cycle", "invocation_count"};
  const std::string word = Lowercase(key);
  return word.ends_with("step") || word.ends_with("time") ||
         std::ranges::find(kWords, word) != kWords.end();
}

}  // namespace

uint64_t PartOf(const Trace& trace, CallId call) {
  uint64_t part = 0;
  for (; call != kNone; call = trace.calls[call].parent) {
    for (const MetaItem& item : trace.MetaOf(call)) {
      if (item.key == "step" || CountsTime(item.key)) continue;
      part ^= std::hash<std::string>()(item.key + "=" + MetaText(item.value));
    }
  }
  return part;
}

}  // namespace stagescope
