#include "report/style.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace stagescope {
namespace {

template <class Format>
std::string FloatText(const Value& value, Format format) {
  const auto part = [&](double number) -> std::string {
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number > 0 ? "Inf" : "-Inf";
    return format(number);
  };
  if (!IsComplex(value.type)) return part(value.Real());
  const std::string imaginary = part(value.Imaginary());
  return part(value.Real()) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
}

}  // namespace

size_t TextWidth(std::string_view text) {
  size_t width = 0;
  bool in_code = false;
  for (const char c : text) {
    in_code = in_code || c == '\x1b';
    if (!in_code && (static_cast<unsigned char>(c) & 0xC0U) != 0x80) ++width;
    if (c == 'm') in_code = false;
  }
  return width;
}

Style Style::For(int descriptor) {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return Style(isatty(descriptor) == 1 && (no_colour == nullptr || *no_colour == '\0') &&
               (terminal == nullptr || std::string_view(terminal) != "dumb"));
}

Style Style::ForOutput() { return For(STDOUT_FILENO); }

Style Style::ForPage() {
  Style style(true);
  style.has_links_ = true;
  return style;
}

std::string Style::Paint(std::string_view code, std::string_view text) const {
  return coloured_ ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : std::string(text);
}

std::vector<size_t> Table::Widths() const {
  std::vector<size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], TextWidth(row[i]));
  }
  return widths;
}

std::string Table::Text(std::string_view indent) const {
  const std::vector<size_t> widths = Widths();
  std::string text;
  for (const auto& row : rows_) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - TextWidth(row[i]), ' ');
      line += (IsLeftAligned(i) ? row[i] + padding : padding + row[i]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string Grouped(uint64_t number) {
  std::string text = std::to_string(number);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string Counted(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", Grouped(number), noun, number == 1 ? "" : "s");
}

std::string Brief(double number) {
  const bool whole = std::abs(number) < 1e6 && number == std::trunc(number);
  return whole ? fmt::format("{:.0f}", number) : fmt::format("{:.1e}", number);
}

std::string ThreeDigits(double number) {
  if (number == 0) return "0";
  const int leading = static_cast<int>(std::floor(std::log10(std::abs(number) * 1.0005)));
  return fmt::format("{:.{}f}", number, std::max(2 - leading, 0));
}

std::string TimeText(double seconds) {
  if (seconds < 999.5e-9) return fmt::format("{:.0f} ns", seconds * 1e9);
  if (seconds < 999.5e-6) return ThreeDigits(seconds * 1e6) + " us";
  return seconds < 0.9995 ? ThreeDigits(seconds * 1e3) + " ms" : ThreeDigits(seconds) + " s";
}

std::string Percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string ByteSize(uint64_t bytes) {
  auto size = static_cast<double>(bytes);
  if (size < 1000) return Counted(bytes, "byte");
  size_t power = 0;
  for (size /= 1000; size >= 1000; size /= 1000) ++power;
  return fmt::format("{:.1f} {}B", size, "kMGTPE"[power]);
}

std::string ValueText(const Value& value) {
  if (value.type == ElementType::kBool) return value.Integer() == 0 ? "false" : "true";
  if (!IsFloating(value.type)) return fmt::format("{}", value.Integer());
  return FloatText(value, [&](double number) {
    if (ComponentType(value.type) == ElementType::kFloat64) return fmt::format("{}", number);
    if (SizeOf(value.type) <= 2) return fmt::format("{:.5g}", number);
    return fmt::format("{}", static_cast<float>(number));
  });
}

std::string ValueText(const Value& value, int digits) {
  if (!IsFloating(value.type)) return ValueText(value);
  return FloatText(value,
                   [digits](double number) { return fmt::format("{:.{}g}", number, digits); });
}

std::string TypeText(const FieldInfo& field) {
  if (field.is_text) return "text";
  return std::string(Traits(field.type).name) + (field.shape.empty() ? "" : IndexText(field.shape));
}

}  // namespace stagescope
