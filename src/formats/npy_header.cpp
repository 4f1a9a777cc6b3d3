#include "formats/npy_header.hpp"

#include <nlohmann/json.hpp>

#include "base/json_depth.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostNpyHeaderBytes = size_t{1} << 20U;
constexpr size_t kUsualHeaderBytes = 4096;

// What follows the key in a Python dict. A structured type may hold such words, so the last counts.
std::string_view After(std::string_view dict, std::string_view key, bool last) {
  for (const char quote : {'\'', '"'}) {
    const std::string quoted = quote + std::string(key) + quote;
    const size_t at = last ? dict.rfind(quoted) : dict.find(quoted);
    const size_t colon = dict.find(':', at);
    if (colon != std::string_view::npos) return Trimmed(dict.substr(colon + 1));
  }
  return {};
}

// The Python list with which `text` starts. Names that need escapes or other quotes make it null.
nlohmann::json ListAsJson(std::string_view text) {
  std::string json;
  bool is_quoted = false;
  for (size_t at = 0, depth = 0; at < text.size() && (at == 0 || depth > 0); ++at) {
    char c = text[at];
    if (c == '"' || c == '\\') return nullptr;
    if (c == '\'') is_quoted = !is_quoted;
    if (!is_quoted && (c == '(' || c == '[')) std::tie(c, depth) = std::pair('[', depth + 1);
    if (!is_quoted && (c == ')' || c == ']')) std::tie(c, depth) = std::pair(']', depth - 1);
    if (!is_quoted && c == ']' && json.ends_with(',')) json.pop_back();
    json += c == '\'' ? '"' : c;
  }
  return IsJsonTooDeep(json) ? nlohmann::json()
                             : nlohmann::json::parse(Storable(json), nullptr, false);
}

// Each entry is a name, a type and perhaps a shape. Padding has an empty name.
bool AddMembers(const nlohmann::json& entries, const std::string& prefix, NpyLayout& layout) {
  if (!entries.is_array()) return false;
  for (const nlohmann::json& entry : entries) {
    if (!entry.is_array() || entry.size() < 2 || !entry[0].is_string()) return false;
    NpyMember member{.suffix = prefix + "." + entry[0].get<std::string>(),
                     .offset = layout.cell_bytes};
    if (!entry[1].is_string()) {
      if (entry.size() > 2 || !AddMembers(entry[1], member.suffix, layout)) return false;
      continue;
    }
    member.descr = entry[1];
    for (const nlohmann::json& extent : entry.size() > 2 ? entry[2] : nlohmann::json()) {
      if (!extent.is_number_unsigned()) return false;
      member.shape.push_back(extent);
    }
    const auto value_bytes = NpyValueBytes(member.descr);
    const auto bytes = value_bytes
                           ? CheckedByteCount(member.shape, std::max<uint64_t>(*value_bytes, 1))
                           : std::nullopt;
    if (!bytes) return false;
    layout.cell_bytes += *value_bytes == 0 ? 0 : *bytes;
    if (!member.suffix.ends_with('.') || member.descr[1] != 'V')
      layout.members.push_back(std::move(member));
  }
  return true;
}

}  // namespace

std::optional<uint64_t> NpyValueBytes(std::string_view descr) {
  if (descr.size() < 3 || descr[1] == 'O') return std::nullopt;
  const auto count = ParseNumber<uint32_t>(descr.substr(2, descr.find('[', 2) - 2));
  return count ? std::optional(uint64_t{*count} * (descr[1] == 'U' ? 4 : 1)) : std::nullopt;
}

NpyLayout ReadNpyLayout(const NpySource& source) {
  const auto invalid = [&](std::string_view cause) { return NotValid(source.path, "npy", cause); };
  std::string bytes = source.first_bytes(kUsualHeaderBytes);
  const auto version = NumberAt<uint8_t>(bytes, 6);
  if (bytes.size() < 12) throw invalid("it ends inside its header");
  if (version < 1 || version > 3) {
    throw Error(Quoted(source.path) + " is of npy version " + std::to_string(version) +
                "; 1 to 3 are read");
  }
  const size_t start = version == 1 ? 10 : 12;
  NpyLayout header{.header_bytes = start + (version == 1 ? NumberAt<uint16_t>(bytes, 8)
                                                         : uint64_t{NumberAt<uint32_t>(bytes, 8)})};
  if (header.header_bytes > kMostNpyHeaderBytes)
    throw invalid("its header is over the limit of 1 MiB");
  if (header.header_bytes > bytes.size()) bytes = source.first_bytes(header.header_bytes);
  if (header.header_bytes > bytes.size()) throw invalid("it ends inside its header");
  const std::string_view dict = std::string_view(bytes).substr(start, header.header_bytes - start);
  const std::string_view descr = After(dict, "descr", false);
  const std::string_view order = After(dict, "fortran_order", true);
  const std::string_view shape = After(dict, "shape", true);
  if (descr.empty() || !(order.starts_with("True") || order.starts_with("False")) ||
      !shape.starts_with('(') || shape.find(')') == std::string_view::npos) {
    throw invalid("its header lacks the type, the order or the shape");
  }
  if (descr[0] == '[') {
    if (!AddMembers(ListAsJson(descr), "", header)) header.members.clear();
  } else {
    header.members.push_back({.descr = std::string(descr.substr(1, descr.find(descr[0], 1) - 1))});
    header.cell_bytes = NpyValueBytes(header.members[0].descr).value_or(0);
  }
  if (order.starts_with("True")) header.order = Order::kColumnMajor;
  for (std::string_view word : SplitUnescaped(shape.substr(1, shape.find(')') - 1), ',')) {
    word = Trimmed(word);
    if (word.ends_with('L')) word.remove_suffix(1);  // From Python 2.
    if (word.empty()) continue;
    const auto extent = ParseNumber<int64_t>(word);
    if (!extent || *extent < 0) throw invalid("its shape is not a list of extents");
    header.shape.push_back(*extent);
  }
  return header;
}

}  // namespace stagescope
