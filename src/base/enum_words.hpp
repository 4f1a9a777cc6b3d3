#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The words for enumerators come from their names, so that no list of them can fall out of step.
// The enumerators must count from 0, or for EntryFor from 0 or 1.
namespace stagescope {

// "WithinSpread" for kWithinSpread, as the compiler spells it; empty for a number with no name.
template <auto Value>
constexpr auto EnumeratorName() {
  const std::string_view text = __PRETTY_FUNCTION__;
  const size_t start = text.rfind("::k");
  return start == std::string_view::npos || text.find(')', text.find('=')) < text.size()
             ? std::string_view()
             : text.substr(start + 3, text.size() - start - 4);
}

template <class Enum, size_t... Earlier>
consteval auto EnumeratorNames() {
  if constexpr (EnumeratorName<static_cast<Enum>(sizeof...(Earlier))>().empty()) {
    return std::array{EnumeratorName<static_cast<Enum>(Earlier)>()...};
  } else {
    return EnumeratorNames<Enum, Earlier..., sizeof...(Earlier)>();
  }
}

// "within-spread" for kWithinSpread.
template <class Enum>
const std::string& WordOf(Enum value) {
  // Never destroyed, since a report may be made while the program exits.
  static const auto* const words = [] {
    auto* list = new std::vector<std::string>;
    for (const std::string_view name : EnumeratorNames<Enum>()) {
      std::string& word = list->emplace_back();
      for (const char c : name) {
        const bool is_upper = c >= 'A' && c <= 'Z';
        if (is_upper && !word.empty()) word += '-';
        word += is_upper ? static_cast<char>(c - 'A' + 'a') : c;
      }
    }
    return list;
  }();
  return words->at(static_cast<size_t>(value));
}

template <class Enum>
std::optional<Enum> FromWord(std::string_view word) {
  for (size_t number = 0; number < EnumeratorNames<Enum>().size(); ++number) {
    if (WordOf(static_cast<Enum>(number)) == word) return static_cast<Enum>(number);
  }
  return std::nullopt;
}

// The entry of a table, which does not compile unless it has one for each enumerator.
template <class Table, class Enum>
constexpr auto& EntryFor(Table& table, Enum value) {
  constexpr size_t kFirst = EnumeratorName<static_cast<Enum>(0)>().empty() ? 1 : 0;
  static_assert(kFirst + std::tuple_size_v<Table> == EnumeratorNames<Enum, 0>().size());
  return table.at(static_cast<size_t>(value) - kFirst);
}

}  // namespace stagescope
