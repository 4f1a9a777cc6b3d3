#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "match/mapping.hpp"

namespace stagescope {
namespace {

// Bounds the backtracking in one name.
constexpr size_t kMostWildcards = 4;

bool MatchName(std::string_view pattern, std::string_view name, std::vector<MetaItem>& meta) {
  while (!pattern.empty() && pattern[0] != '*' && pattern[0] != '{') {
    if (pattern[0] == '\\' && pattern.size() > 1) pattern.remove_prefix(1);
    if (name.empty() || name[0] != pattern[0]) return false;
    pattern.remove_prefix(1);
    name.remove_prefix(1);
  }
  if (pattern.empty()) return name.empty();
  const bool captures = pattern[0] == '{';
  const size_t length = captures ? pattern.find('}') + 1 : 1;
  for (size_t taken = captures ? 1 : 0; taken <= name.size(); ++taken) {
    const size_t position = meta.size();
    if (!MatchName(pattern.substr(length), name.substr(taken), meta)) continue;
    if (!captures) return true;
    const std::string_view text = name.substr(0, taken);
    const auto number = ParseNumber<int64_t>(text);
    meta.insert(meta.begin() + static_cast<ptrdiff_t>(position),
                {std::string(pattern.substr(1, length - 2)),
                 number ? MetaValue(*number) : MetaValue(std::string(text))});
    return true;
  }
  return false;
}

}  // namespace

PathPattern::PathPattern(std::string text) : text_(std::move(text)) {
  for (const std::string_view name : SplitUnescaped(text_, '/')) {
    const auto pieces = SplitUnescaped(name, '{');
    for (const std::string_view piece : std::span(pieces).subspan(1)) {
      const size_t end = piece.find('}');
      if (end == 0 || end == std::string_view::npos) {
        throw Error(Quoted(text_) +
                    " has a '{' that does not start a {key}, as in 'h/{layer}/mlp'");
      }
    }
    if (pieces.size() + SplitUnescaped(name, '*').size() - 2 > kMostWildcards) {
      throw Error(Quoted(text_) + " is over the limit of 4 wildcards in one name");
    }
  }
}

std::optional<std::vector<MetaItem>> PathPattern::Match(std::string_view path) const {
  std::vector<MetaItem> meta;
  const auto names = SplitUnescaped(text_, '/');
  if (static_cast<size_t>(std::ranges::count(path, '/')) + 1 != names.size()) return std::nullopt;
  for (const std::string_view name : names) {
    const size_t end = std::min(path.find('/'), path.size());
    if (!MatchName(name, path.substr(0, end), meta)) return std::nullopt;
    path.remove_prefix(std::min(end + 1, path.size()));
  }
  return meta;
}

std::optional<std::string> PathPattern::Fill(std::span<const MetaItem> meta) const {
  const auto pieces = SplitUnescaped(text_, '{');
  std::string path = Unescaped(pieces[0]);
  for (const std::string_view piece : std::span(pieces).subspan(1)) {
    const size_t end = piece.find('}');
    const MetaValue* value = FindMeta(meta, piece.substr(0, end));
    if (value == nullptr) return std::nullopt;
    path += MetaText(*value) + Unescaped(piece.substr(end + 1));
  }
  return path;
}

}  // namespace stagescope
