#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stagescope {

// Writes control characters and bytes that are not UTF-8 as \xNN, so that a name cannot drive the
// terminal.
std::string Printable(std::string_view text);
// For a name in another format: it escapes only a null, and bytes that are not UTF-8.
std::string Storable(std::string_view text);
// Printable, but for its line breaks, each of which `indent` follows.
std::string PrintableLines(std::string_view text, std::string_view indent = "");
// Printable, in single quotes.
std::string Quoted(std::string_view text);
// "step_9" comes before "step_10".
std::string NaturalKey(std::string_view name);
// One word for a POSIX shell. Control characters use the $'...' form.
std::string ShellWord(std::string_view text);
// Printable, with a backslash before each backslash and each character of `special`.
std::string Escaped(std::string_view text, std::string_view special);
std::string Unescaped(std::string_view text);
// Splits at each `separator` that has no backslash before it. The parts keep their escapes.
std::vector<std::string_view> SplitUnescaped(std::string_view text, char separator);
std::vector<std::string> NullTerminatedWords(const std::string& text);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view Trimmed(std::string_view text);
std::string Lowercase(std::string_view text);

// The first of each pair.
std::vector<std::string> NamesIn(const auto& pairs) {
  std::vector<std::string> names;
  names.reserve(pairs.size());
  for (const auto& [name, rest] : pairs) names.push_back(name);
  return names;
}

// Values as a TOML file has them.
std::string TomlString(std::string_view text);
std::string TomlList(const auto& numbers) {
  std::string text;
  for (const auto number : numbers) text += (text.empty() ? "" : ", ") + std::to_string(number);
  return "[" + text + "]";
}

// "nearest: 'a', 'b'", with up to three, or that there are none to choose from.
std::string DescribeNearest(std::string_view name, const std::vector<std::string>& candidates);

// The shortest text that reads back as the same number.
std::string ShortestText(double number);

// None unless the whole of `text` is one number.
template <class Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number number{};
  const char* begin = text.data();
  const char* end = begin + text.size();
  const auto [stop, error] = std::from_chars(begin, end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

// Also as Fortran writes them: "+1.5", "1d-6" and "0.1-100". One that is out of range is none.
std::optional<double> ParseReal(std::string_view text);

// "512", "64k", "1.5GB": k, M, G and T are powers of 1000, and Ki, Mi, Gi and Ti of 1024.
std::optional<uint64_t> ParseByteSize(std::string_view text);

}  // namespace stagescope
