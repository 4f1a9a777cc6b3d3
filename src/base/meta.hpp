#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace stagescope {

using MetaScalar = std::variant<bool, int64_t, double, std::string>;
// Lists come only from other formats; the recorder takes scalars.
using MetaValue = std::variant<bool, int64_t, double, std::string, std::vector<MetaScalar>>;

struct MetaItem {
  std::string key;
  MetaValue value;

  bool operator==(const MetaItem&) const = default;
};

// Numbers that are equal have one text whatever their type: 3 and 3.0 are both "3".
std::string MetaText(const MetaValue& value);
std::optional<double> MetaNumber(const MetaValue& value);
// A number that is not whole, such as a time, which ports may round differently.
bool IsInexact(const MetaValue& value);
// Whether `text`, as a user types it, names `value`.
bool MetaMatches(const MetaValue& value, std::string_view text);
const MetaValue* FindMeta(std::span<const MetaItem> meta, std::string_view key);
// "step=7, block=2"
std::string DescribeMeta(std::span<const MetaItem> meta);

}  // namespace stagescope
