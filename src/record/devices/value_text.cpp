#include "record/devices/value_text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "device/backend.hpp"

namespace stagescope {
namespace {

template <class Number>
std::string NumberText(const void* data) {
  Number number{};
  std::memcpy(&number, data, sizeof number);
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string ItemText(int32_t kind, uint32_t size, const std::byte* data) {
  if (kind == STAGESCOPE_VALUE_REAL_ && size == sizeof(float)) return NumberText<float>(data);
  if (kind == STAGESCOPE_VALUE_REAL_ && size == sizeof(double)) return NumberText<double>(data);
  if (kind == STAGESCOPE_VALUE_REAL_ && size == sizeof(long double))
    return NumberText<long double>(data);
  uint64_t bits = 0;
  if (kind == STAGESCOPE_VALUE_REAL_ || size == 0 || size > sizeof bits) return "?";
  std::memcpy(&bits, data, size);
  if (kind == STAGESCOPE_VALUE_BOOL_) return bits != 0 ? "true" : "false";
  if (kind == STAGESCOPE_VALUE_POINTER_) {
    return bits == 0 ? "null"
                     : AddressText(
                           std::bit_cast<const void*>(bits));  // NOLINT(performance-no-int-to-ptr)
  }
  const unsigned unused = 64 - (8 * size);
  return kind == STAGESCOPE_VALUE_SIGNED_
             ? std::to_string(static_cast<int64_t>(bits << unused) >> unused)
             : std::to_string(bits);
}

// The position of the quote that closes the one at `start`.
size_t EndOfLiteral(std::string_view text, size_t start) {
  size_t i = start + 1;
  while (i < text.size() && text[i] != text[start]) i += text[i] == '\\' ? 2 : 1;
  return i;
}

// Only a '<' that directly follows a name, and that a '>' follows, opens a template's arguments.
bool OpensTemplate(std::string_view text, size_t at) {
  return at > 0 &&
         (std::isalnum(static_cast<unsigned char>(text[at - 1])) != 0 || text[at - 1] == '_') &&
         text.find('>', at) != std::string_view::npos && text[at + 1] != '<' && text[at + 1] != '=';
}

}  // namespace

std::string TextOf(const stagescope_value_& value) {
  if (value.kind == STAGESCOPE_VALUE_TEXT_) {
    const std::string_view text(static_cast<const char*>(value.data), value.count);
    return std::string(text.substr(0, kMaxNameBytes)) + (text.size() > kMaxNameBytes ? "..." : "");
  }
  if (value.kind == STAGESCOPE_VALUE_LOCAL_MEMORY_)
    return "{" + std::to_string(value.count) + " bytes of local memory}";
  if (value.kind == STAGESCOPE_VALUE_BYTES_)
    return "{" + std::to_string(value.count) + (value.count == 1 ? " byte}" : " bytes}");
  const uint64_t shown =
      std::min<uint64_t>(value.count, kShownValueBytes / std::max(value.item_size, 8U));
  std::vector<std::string> items;
  items.reserve(shown + 1);
  for (uint64_t i = 0; i < shown; ++i) {
    items.push_back(ItemText(value.kind, value.item_size,
                             static_cast<const std::byte*>(value.data) + (i * value.item_size)));
  }
  if (shown < value.count) items.push_back("and " + std::to_string(value.count - shown) + " more");
  return value.count == 1 ? items.front() : "(" + Join(items, ", ") + ")";
}

std::vector<std::string_view> SplitArguments(std::string_view text) {
  std::vector<std::string_view> parts;
  int brackets = 0;
  int angles = 0;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool separates_digits =
        i > 0 && std::isxdigit(static_cast<unsigned char>(text[i - 1])) != 0;
    if (c == '"' || (c == '\'' && !separates_digits)) i = EndOfLiteral(text, i);
    if (c == '(' || c == '[' || c == '{') ++brackets;
    if (c == ')' || c == ']' || c == '}') --brackets;
    if (brackets > 0) continue;
    if (c == '<' && OpensTemplate(text, i)) ++angles;
    if (c == '>' && angles > 0 && text[i - 1] != '-') --angles;
    if (c != ',' || angles > 0) continue;
    parts.push_back(Trimmed(text.substr(start, i - start)));
    start = i + 1;
  }
  parts.push_back(Trimmed(text.substr(start)));
  return parts;
}

std::string NamedValues(std::span<const std::string_view> expressions,
                        std::span<const stagescope_value_> values) {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string_view name =
        expressions.size() < values.size() ? "" : expressions.last(values.size())[i];
    const bool is_literal =
        name.empty() || name.front() == '"' ||
        ParseNumber<double>(name.substr(0, name.find_last_not_of("FfUuLl") + 1));
    items.push_back((is_literal ? "" : std::string(name) + " = ") + TextOf(values[i]));
  }
  return Join(items, ", ");
}

}  // namespace stagescope
