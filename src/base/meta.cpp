#include "base/meta.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace stagescope {
namespace {

struct TextOf {
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(int64_t value) const { return std::to_string(value); }
  std::string operator()(const std::string& value) const { return value; }
  std::string operator()(double value) const {
    if (std::isnan(value)) return "nan";
    const bool whole = std::abs(value) < 0x1p53 && value == std::trunc(value);
    return whole ? std::to_string(static_cast<int64_t>(value)) : ShortestText(value);
  }
  std::string operator()(const std::vector<MetaScalar>& list) const {
    std::vector<std::string> texts;
    texts.reserve(list.size());
    for (const MetaScalar& item : list) texts.push_back(std::visit(*this, item));
    return "[" + Join(texts, " ") + "]";
  }
};

}  // namespace

std::string MetaText(const MetaValue& value) { return std::visit(TextOf{}, value); }

std::optional<double> MetaNumber(const MetaValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return static_cast<double>(*integer);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return std::nullopt;
}

bool IsInexact(const MetaValue& value) {
  const auto* real = std::get_if<double>(&value);
  return real != nullptr && *real != std::trunc(*real) && !std::isnan(*real);
}

bool MetaMatches(const MetaValue& value, std::string_view text) {
  if (MetaText(value) == text) return true;
  if (const auto* flag = std::get_if<bool>(&value)) {
    return Lowercase(text) == MetaText(value) || text == (*flag ? "1" : "0");
  }
  if (const auto* real = std::get_if<double>(&value)) {
    // A float32 meta value is stored widened, and the user types its short form.
    return ParseReal(text) == *real || ParseNumber<float>(text) == *real;
  }
  const auto* integer = std::get_if<int64_t>(&value);
  return integer != nullptr && ParseNumber<int64_t>(text) == *integer;
}

const MetaValue* FindMeta(std::span<const MetaItem> meta, std::string_view key) {
  const auto found = std::ranges::find(meta, key, &MetaItem::key);
  return found == meta.end() ? nullptr : &found->value;
}

std::string DescribeMeta(std::span<const MetaItem> meta) {
  std::vector<std::string> items;
  items.reserve(meta.size());
  for (const MetaItem& item : meta) items.push_back(item.key + "=" + MetaText(item.value));
  return Printable(Join(items, ", "));
}

}  // namespace stagescope
