#include "server/query.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {

std::string Query::Text(std::string_view key) const {
  const auto found = items_.find(key);
  return found == items_.end() ? "" : found->second;
}

std::vector<std::optional<int64_t>> Query::Integers(std::string_view key) const {
  const std::string text = Text(key);
  std::vector<std::optional<int64_t>> numbers;
  if (Trimmed(text).empty()) return numbers;
  for (const std::string_view item : SplitUnescaped(text, ',')) {
    numbers.push_back(ParseNumber<int64_t>(Trimmed(item)));
    if (numbers.back().value_or(0) < 0 || (!numbers.back() && !Trimmed(item).empty())) {
      throw Error(Quoted(text) + " is not a list of numbers from 0, such as 5,,2");
    }
  }
  return numbers;
}

std::optional<int64_t> Query::Integer(std::string_view key) const {
  const auto numbers = Integers(key);
  return numbers.empty() ? std::nullopt : numbers.front();
}

size_t Query::Most(size_t usual) const {
  return usual << (2 * static_cast<size_t>(std::min<int64_t>(Integer("more").value_or(0), 12)));
}

}  // namespace stagescope
