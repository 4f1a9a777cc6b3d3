#include "base/meta_roles.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace stagescope {
namespace {

bool CountsTime(std::string_view key) {
  if (key == "step") return true;
  constexpr std::array kWords = {
      "t", "it", "iter", "iteration", "epoch", "cycle", "invocation_count"};
  const std::string word = Lowercase(key);
  return word.ends_with("step") || word.ends_with("time") ||
         std::ranges::find(kWords, word) != kWords.end();
}

}  // namespace

uint64_t PartOf(std::span<const MetaItem> meta) {
  uint64_t part = 0;
  for (const MetaItem& item : meta) {
    if (!CountsTime(item.key)) {
      part ^= std::hash<std::string>()(item.key + "=" + MetaText(item.value));
    }
  }
  return part;
}

bool AreOtherParts(std::span<const MetaItem> first, std::span<const MetaItem> second) {
  return std::ranges::any_of(first, [&](const MetaItem& item) {
    const MetaValue* other = FindMeta(second, item.key);
    return other != nullptr && *other != item.value && !CountsTime(item.key);
  });
}

int CompareTimes(std::span<const MetaItem> first, std::span<const MetaItem> second) {
  for (const MetaItem& item : first) {
    const MetaValue* other = FindMeta(second, item.key);
    if (other == nullptr || *other == item.value || !CountsTime(item.key)) continue;
    return MetaNumber(*other) < MetaNumber(item.value) ? -1 : 1;
  }
  return 0;
}

}  // namespace stagescope
