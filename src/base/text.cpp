#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace stagescope {
namespace {

struct Character {
  uint32_t code = 0;
  size_t length = 0;  // 0 if the bytes are not UTF-8.
};

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC2 || lead > 0xF4) return {};
  const size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (text.size() < length) return {};
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if ((byte & 0xC0U) != 0x80) return {};
    code = (code << 6U) | (byte & 0x3FU);
  }
  constexpr std::array<uint32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return {code, code < kSmallest[length] || code > 0x10FFFF || surrogate ? 0 : length};
}

bool IsPrintable(uint32_t code) {
  const bool controls = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool reorders = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return !controls && !reorders && code != 0xFFFE && code != 0xFFFF && code <= 0x10FFFD;
}

std::string HexEscaped(std::string_view text, auto keeps) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  while (!text.empty()) {
    const auto [code, length] = FirstCharacter(text);
    const bool is_kept = length > 0 && keeps(code);
    if (is_kept) {
      out += text.substr(0, length);
    } else {
      const auto byte = static_cast<unsigned char>(text[0]);
      out += {'\\', 'x', kDigits[byte >> 4U], kDigits[byte & 0xFU]};
    }
    text.remove_prefix(is_kept ? length : 1);
  }
  return out;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (a[i] == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

std::string_view LastComponent(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// The closest first.
std::vector<std::string> NearestNames(std::string_view name,
                                      const std::vector<std::string>& candidates) {
  // Keeps the quadratic distance quick on long names.
  static constexpr size_t kComparedBytes = 128;
  const auto tail = [](std::string_view text) {
    return Lowercase(text.substr(text.size() - std::min(text.size(), kComparedBytes)));
  };
  const std::string wanted = tail(name);
  std::vector<std::pair<size_t, std::string>> ranked;
  for (const std::string& candidate : candidates) {
    const std::string lower = tail(candidate);
    ranked.emplace_back(std::min(EditDistance(wanted, lower),
                                 1 + EditDistance(LastComponent(wanted), LastComponent(lower))),
                        candidate);
  }
  std::ranges::sort(ranked);
  ranked.erase(std::unique(ranked.begin(), ranked.end()), ranked.end());
  std::vector<std::string> nearest;
  for (size_t i = 0; i < std::min<size_t>(ranked.size(), 3); ++i) {
    nearest.push_back(ranked[i].second);
  }
  return nearest;
}

}  // namespace

std::string Printable(std::string_view text) { return HexEscaped(text, IsPrintable); }

std::string Storable(std::string_view text) {
  return HexEscaped(text, [](uint32_t code) { return code != 0; });
}

std::string PrintableLines(std::string_view text, std::string_view indent) {
  std::string lines;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines += Printable(text.substr(0, end)) + "\n" + std::string(indent);
    text.remove_prefix(end + 1);
  }
  return lines + Printable(text);
}

std::string Quoted(std::string_view text) { return "'" + Printable(text) + "'"; }

std::string NaturalKey(std::string_view name) {
  constexpr size_t kWidth = 32;
  constexpr std::string_view kDigits = "0123456789";
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of(kDigits, at), name.size()) - at;
    if (digits > 0) key.append(kWidth - std::min(digits, kWidth), '0');
    key += name.substr(at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return key + '\0' + std::string(name);
}

std::string ShellWord(std::string_view text) {
  const auto plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("_-+./:,").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  if (Printable(text) != text) return "$'" + Escaped(text, "'") + "'";
  std::string out = "'";
  for (const char c : text) out += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return out + "'";
}

std::string Escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : text) {
    if (c == '\\' || special.find(c) != std::string_view::npos) out += '\\';
    out += c;
  }
  return Printable(out);
}

std::string TomlString(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < 0x20 || c == 0x7F) {
      out += "\\u00" + Printable({&c, 1}).substr(2);
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return Printable(out) + "\"";
}

std::string Unescaped(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      out += text[i];
      continue;
    }
    ++i;
    unsigned byte = 0;
    const char* digits = text.data() + i + 1;
    if (text[i] == 'x' && i + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      out += static_cast<char>(byte);
      i += 2;
    } else {
      out += text[i];
    }
  }
  return out;
}

std::vector<std::string_view> SplitUnescaped(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == separator) {
      parts.push_back(text.substr(start, i - start));
      start = i + 1;
    }
  }
  parts.push_back(text.substr(start));
  return parts;
}

std::vector<std::string> NullTerminatedWords(const std::string& text) {
  std::vector<std::string> words;
  for (size_t start = 0; start < text.size(); start += words.back().size() + 1) {
    words.emplace_back(text.c_str() + start);
  }
  return words;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) out += separator;
    out += parts[i];
  }
  return out;
}

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string Lowercase(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

std::string DescribeNearest(std::string_view name, const std::vector<std::string>& candidates) {
  std::vector<std::string> nearest = NearestNames(name, candidates);
  if (nearest.empty()) return "there are none";
  for (std::string& candidate : nearest) candidate = Quoted(candidate);
  return "nearest: " + Join(nearest, ", ");
}

std::string ShortestText(double number) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number).ptr};
}

std::optional<double> ParseReal(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (const auto number = ParseNumber<double>(text)) return number;
  const size_t mark = text.find_first_of("dDqQ+-", 1);
  if (mark == std::string_view::npos) return std::nullopt;
  // Fortran drops the letter only for an exponent of three digits.
  const bool is_sign = text[mark] == '+' || text[mark] == '-';
  if (is_sign && (text.size() != mark + 4 || text.find('.') > mark)) return std::nullopt;
  return ParseNumber<double>(std::string(text.substr(0, mark)) + "e" +
                             std::string(text.substr(is_sign ? mark : mark + 1)));
}

std::optional<uint64_t> ParseByteSize(std::string_view text) {
  std::string digits = Lowercase(Trimmed(text));
  if (digits.ends_with('b')) digits.pop_back();
  const bool binary = digits.ends_with('i');
  if (binary) digits.pop_back();
  const size_t power = digits.empty() ? 0 : std::string_view("kmgt").find(digits.back()) + 1;
  if (power > 0) digits.pop_back();
  const auto number = ParseNumber<double>(Trimmed(digits));
  if (!number || (binary && power == 0)) return std::nullopt;
  const double bytes = *number * std::pow(binary ? 1024.0 : 1000.0, static_cast<double>(power));
  if (bytes >= 1 && bytes < 0x1p63) return static_cast<uint64_t>(bytes);
  return std::nullopt;
}

}  // namespace stagescope
