#include "base/filter.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {

bool GlobMatches(std::string_view pattern, std::string_view text) {
  size_t p = 0;
  size_t after_star = std::string_view::npos;
  size_t star_end = 0;
  for (size_t t = 0; t < text.size();) {
    const bool more = p < pattern.size();
    const bool escaped = more && pattern[p] == '\\' && p + 1 < pattern.size();
    if (more && pattern[p] == '*') {
      after_star = ++p;
      star_end = t;
    } else if (more &&
               (escaped ? pattern[p + 1] == text[t] : pattern[p] == '?' || pattern[p] == text[t])) {
      p += escaped ? 2 : 1;
      ++t;
    } else if (after_star != std::string_view::npos) {
      p = after_star;
      t = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

bool StagePatternMatches(std::string_view pattern, std::string_view path) {
  return GlobMatches("*/" + std::string(pattern) + "/*", "/" + std::string(path) + "/");
}

PatternList::PatternList(Matcher matcher, std::string_view text) : matcher_(matcher) {
  for (const std::string_view part : SplitUnescaped(text, ',')) {
    const std::string_view pattern = Trimmed(part);
    if (pattern.starts_with('!')) {
      excluded_.emplace_back(pattern.substr(1));
    } else if (!pattern.empty()) {
      included_.emplace_back(pattern);
    }
  }
}

bool PatternList::Keeps(std::string_view name) const {
  const auto matches = [&](const std::string& pattern) { return matcher_(pattern, name); };
  return (included_.empty() || std::ranges::any_of(included_, matches)) &&
         std::ranges::none_of(excluded_, matches);
}

std::vector<std::string> PatternList::Unmatched(const std::vector<std::string>& names) const {
  std::vector<std::string> unmatched;
  for (const auto* patterns : {&included_, &excluded_}) {
    for (const std::string& pattern : *patterns) {
      const auto matches = [&](const std::string& name) { return matcher_(pattern, name); };
      if (std::ranges::none_of(names, matches)) unmatched.push_back(pattern);
    }
  }
  return unmatched;
}

NumberSet::NumberSet(std::string_view text, std::string_view option) {
  if (text.empty()) return;
  for (const std::string_view item : SplitUnescaped(text, ',')) {
    const auto refuse = [&] {
      return Error(std::string(option) + " " + Quoted(item) +
                   " is not a number or a range that holds one. Write 7, or 10:20 (20 is left "
                   "out), or ::5 for every fifth");
    };
    const auto parts = SplitUnescaped(Trimmed(item), ':');
    const auto part = [&](size_t i, uint64_t otherwise) {
      if (i >= parts.size() || (parts[i].empty() && parts.size() > 1)) return otherwise;
      const auto number = ParseNumber<uint64_t>(parts[i]);
      if (!number) throw refuse();
      return *number;
    };
    const uint64_t start = part(0, 0);
    const uint64_t stop = parts.size() == 1 ? start + 1 : std::numeric_limits<uint64_t>::max();
    const Range range{start, part(1, stop), part(2, 1)};
    if (parts.size() > 3 || range.step == 0 || range.stop <= range.start) throw refuse();
    ranges_.push_back(range);
  }
}

bool NumberSet::Keeps(uint64_t number) const {
  return ranges_.empty() || std::ranges::any_of(ranges_, [number](const Range& range) {
           return number >= range.start && number < range.stop &&
                  (number - range.start) % range.step == 0;
         });
}

Filter::Filter(const FilterText& text)
    : text_(text),
      stages_(StagePatternMatches, text.stage),
      fields_(GlobMatches, text.field),
      ranks_(text.rank, "--rank"),
      calls_(text.calls, "--calls") {}

std::vector<Filter::Miss> Filter::Misses(const std::vector<std::string>& stages,
                                         const std::vector<std::string>& fields) const {
  std::vector<Miss> misses;
  const auto add = [&](const std::string& noun, const PatternList& patterns,
                       const std::vector<std::string>& names) {
    for (const std::string& pattern : patterns.Unmatched(names)) {
      const std::string option = "--" + noun + " " + Quoted(pattern);
      misses.push_back(
          {option, option + " matched no " + noun + "; " + DescribeNearest(pattern, names)});
    }
  };
  add("stage", stages_, stages);
  add("field", fields_, fields);
  return misses;
}

}  // namespace stagescope
