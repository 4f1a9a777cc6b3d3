#include "verdict/printed_numbers.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "base/text.hpp"
#include "verdict/constants.hpp"

namespace stagescope {
namespace {

// With fewer, a time could be the same in every twin.
constexpr int kLeastPrintedDigits = 3;

struct PrintedNumber {
  double value = 0;
  double last_digit = 0;
  int digits = kLeastPrintedDigits;
  std::string_view line;
  std::string label;
};
using PrintedNumbers = std::vector<PrintedNumber>;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// None for a word, or for an integer, which may count threads or days.
std::optional<PrintedNumber> RealIn(std::string_view word) {
  while (word.ends_with('.')) word.remove_suffix(1);
  const std::optional<double> value = ParseReal(word);
  if (!value) return std::nullopt;
  if (!std::isfinite(*value)) return PrintedNumber{*value};
  if (word.find_first_of(".eEdD") == std::string_view::npos) return std::nullopt;
  const std::string_view mantissa = word.substr(0, word.find_first_of("eEdD+-", 1));
  const size_t first = std::min(mantissa.find_first_of("123456789"), mantissa.size());
  const auto digits = static_cast<int>(std::ranges::count_if(mantissa.substr(first), IsDigit));
  const auto decimals =
      static_cast<double>(mantissa.size() - std::min(mantissa.find('.'), mantissa.size() - 1) - 1);
  const double power =
      *value == 0 ? -decimals : std::floor(std::log10(std::abs(*value))) - digits + 1;
  return PrintedNumber{*value, std::pow(10, power), digits};
}

PrintedNumbers NumbersIn(std::string_view text) {
  const auto is_of_word = [](char c) {
    return IsDigit(c) || IsLetter(c) || c == '.' || c == '-' || c == '+' || c == '_';
  };
  PrintedNumbers numbers;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('\n', start), text.size());
    const std::string_view line = text.substr(start, end - start);
    const size_t before = numbers.size();
    std::string letters;
    for (const char* at = line.begin();
         (at = std::find_if(at, line.end(), is_of_word)) != line.end();) {
      const std::string_view word(at, std::find_if_not(at, line.end(), is_of_word));
      at = word.end();
      if (const auto number = RealIn(word)) {
        numbers.push_back(*number);
      } else if (letters.size() < 64) {
        std::ranges::copy_if(word, std::back_inserter(letters), IsLetter);
      }
    }
    for (PrintedNumber& number : std::span(numbers).subspan(before)) {
      number.line = line;
      number.label = Lowercase(letters);
    }
  }
  return numbers;
}

// For each of `own`, its partner or null.
std::vector<const PrintedNumber*> PartnersIn(const PrintedNumbers& others,
                                             const PrintedNumbers& own) {
  std::map<std::string_view, std::array<std::vector<size_t>, 2>> by_label;
  for (size_t i = 0; i < own.size(); ++i) by_label[own[i].label][0].push_back(i);
  for (size_t i = 0; i < others.size(); ++i) by_label[others[i].label][1].push_back(i);
  std::vector<const PrintedNumber*> partners(own.size());
  const auto pair_up = [&](const std::array<std::vector<size_t>, 2>& sides) {
    for (size_t i = 0; sides[0].size() == sides[1].size() && i < sides[0].size(); ++i)
      partners[sides[0][i]] = &others[sides[1][i]];
  };
  std::array<std::vector<size_t>, 2> reworded;
  for (const auto& [label, sides] : by_label) {
    pair_up(sides);
    for (size_t side = 0; side < 2; ++side) {
      if (sides[1 - side].empty())
        std::ranges::copy(sides[side], std::back_inserter(reworded[side]));
    }
  }
  std::ranges::for_each(reworded, std::ranges::sort);
  pair_up(reworded);
  return partners;
}

}  // namespace

std::optional<std::array<std::string, 2>> FirstOtherLines(const Printouts& printed) {
  const PrintedNumbers reference = NumbersIn(printed.reference);
  const PrintedNumbers port = NumbersIn(printed.port);
  std::vector<double> spreads(reference.size());
  for (const std::string& text : printed.twins) {
    const PrintedNumbers twin = NumbersIn(text);
    const auto same = PartnersIn(twin, reference);
    for (size_t i = 0; i < reference.size(); ++i) {
      const double moved =
          same[i] == nullptr ? HUGE_VAL : std::abs(same[i]->value - reference[i].value);
      spreads[i] = std::max(spreads[i], moved);
    }
  }
  std::multimap<double, double> anywhere;
  for (const PrintedNumber& number : port) {
    if (std::isfinite(number.value)) anywhere.emplace(number.value, number.last_digit);
  }
  const auto partners = PartnersIn(port, reference);
  for (size_t i = 0; i < reference.size(); ++i) {
    const PrintedNumber& own = reference[i];
    const double size = std::abs(own.value);
    // One that moves so far is a time, or only a residue.
    if (partners[i] == nullptr || own.digits < kLeastPrintedDigits ||
        !(spreads[i] * kManyRoundings <= size))
      continue;
    const double allowed =
        own.last_digit + (printed.tolerance ? printed.tolerance->Allowed(size) : 0) +
        (kPortExcuse * spreads[i]) + (kChance * kManyRoundings * printed.epsilon * size);
    const auto is_near = [&](double value, double last_digit) {
      return std::abs(value - own.value) <= allowed + last_digit;
    };
    if (!std::isfinite(own.value) || is_near(partners[i]->value, partners[i]->last_digit)) continue;
    // Threads, or another wording, may have changed the order.
    const auto above = anywhere.lower_bound(own.value);
    const auto fits = [&](auto at) {
      return std::abs(at->first - own.value) <=
             allowed + std::min(at->second, size / kManyRoundings);
    };
    if ((above != anywhere.end() && fits(above)) ||
        (above != anywhere.begin() && fits(std::prev(above))))
      continue;
    return {{std::string(Trimmed(own.line)), std::string(Trimmed(partners[i]->line))}};
  }
  return std::nullopt;
}

}  // namespace stagescope
