#include "formats/text_column.hpp"

#include <cmath>

#include "base/text.hpp"
#include "formats/text_rows.hpp"

namespace stagescope {

bool IsMissingCell(std::string_view cell) {
  constexpr std::array<std::string_view, 9> kWords = {"",     "NA",   "N/A",  "n/a", "#N/A",
                                                      "<NA>", "NULL", "null", "None"};
  return std::ranges::count(kWords, cell) > 0;
}

void TextColumn::Add(const std::string& cell, size_t line) {
  const size_t comma = cell.find(',');
  const std::string plain = comma == std::string::npos ? "" : TextRows::Plain(cell);
  const std::string_view number = plain.empty() ? cell : plain;
  const auto real = ParseReal(number);
  if (const auto integer = is_integer() && real
                               ? ParseNumber<int64_t>(number.substr(number[0] == '+' ? 1 : 0))
                               : std::nullopt) {
    integers.push_back(*integer);
    has_leading_zero = has_leading_zero || (number.size() > 1 && number[0] == '0');
  }
  reals.push_back(real.value_or(NAN));
  if (!real) {
    if (!IsMissingCell(cell) && words++ == 0) first_word = {line, cell};
    return;
  }
  ++numbers;
  const bool is_whole =
      number.find_first_not_of("0123456789", number[0] == '-' || number[0] == '+' ? 1 : 0) ==
      std::string_view::npos;
  has_long_integer = has_long_integer || (is_whole && std::abs(*real) >= 0x1p53);
  if (std::isfinite(*real)) {
    has_only_integers = has_only_integers && is_whole;
    CountDigits(number);
  }
  has_point = has_point || cell.find('.') != std::string::npos;
  if (comma == std::string::npos) return;
  const bool may_group = cell.size() == comma + 4 && std::abs(*real) >= 1 && std::abs(*real) < 1000;
  has_decimal_comma = has_decimal_comma || !may_group;
  if (first_grouped.line == 0) first_grouped = {line, cell};
}

void TextColumn::CountDigits(std::string_view number) {
  int significant = 0;
  int decimals = 0;
  bool has_passed_point = false;
  size_t at = number[0] == '-' || number[0] == '+' ? 1 : 0;
  for (; at < number.size() && (number[at] == '.' || (number[at] >= '0' && number[at] <= '9'));
       ++at) {
    if (has_passed_point) ++decimals;
    has_passed_point = has_passed_point || number[at] == '.';
    if (number[at] != '.' && (significant > 0 || number[at] != '0')) ++significant;
  }
  const bool has_exponent = at < number.size();
  if (significant > 0) significant_.Add(significant);
  has_exponent_ = has_exponent_ || has_exponent;
  lacks_exponent_ = lacks_exponent_ || (significant > 0 && !has_exponent);
  has_padding = has_padding || (decimals > (has_exponent ? 0 : 1) && number[at - 1] == '0');
  if (significant > 0 || !has_exponent) decimals_.Add(decimals);
}

std::optional<PrintedDigits> TextColumn::FixedFormat() const {
  if (has_only_integers) return PrintedDigits{};
  if (significant_.IsOne() && !lacks_exponent_)
    return PrintedDigits{.significant = significant_.most};
  if (!decimals_.IsOne() || decimals_.most == 0 || (has_exponent_ && lacks_exponent_))
    return std::nullopt;
  return PrintedDigits{.decimals = decimals_.most, .is_engineering = has_exponent_};
}

}  // namespace stagescope
