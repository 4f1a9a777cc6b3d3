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
constexpr double kPrintedByG = 1e-5;  // The most that the six digits of %g lose.

struct PrintedNumber {
  double value = 0;
  double last_digit = 0;
  int digits = kLeastPrintedDigits;
  bool is_integer = false;
  std::string_view shown;  // Its line, or if that is long its word.
  std::string label;
};
using PrintedNumbers = std::vector<PrintedNumber>;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::optional<PrintedNumber> NumberIn(std::string_view word) {
  while (word.ends_with('.')) word.remove_suffix(1);
  const std::optional<double> value = ParseReal(word);
  if (!value) return std::nullopt;
  if (!std::isfinite(*value)) return PrintedNumber{*value};
  // It may count threads or days, so it is only the partner of a real that %g printed so.
  if (word.find_first_of(".eEdD") == std::string_view::npos)
    return PrintedNumber{*value, std::min(1.0, std::abs(*value) * kPrintedByG), 0, true};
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
      if (const auto number = NumberIn(word)) {
        numbers.emplace_back(*number).shown = line.size() <= 100 ? line : word;
      } else if (letters.size() < 64) {
        std::ranges::copy_if(word, std::back_inserter(letters), IsLetter);
      }
    }
    for (PrintedNumber& number : std::span(numbers).subspan(before))
      number.label = Lowercase(letters);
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
  const auto pair_up = [&](const std::array<std::vector<size_t>, 2>& all) {
    auto sides = all;
    std::erase_if(sides[0], [&](size_t i) { return own[i].is_integer; });
    std::erase_if(sides[1], [&](size_t i) { return others[i].is_integer; });
    if (sides[0].size() != sides[1].size() || (all[0].size() == all[1].size() && !all[0].empty() &&
                                               own[all[0][0]].label == others[all[1][0]].label))
      sides = all;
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

// How far the twins move each number.
std::vector<double> SpreadsOf(const PrintedNumbers& reference,
                              const std::vector<std::string>& twins) {
  std::vector<double> spreads(reference.size());
  for (const std::string& text : twins) {
    const PrintedNumbers twin = NumbersIn(text);
    const auto same = PartnersIn(twin, reference);
    for (size_t i = 0; i < reference.size(); ++i) {
      const double moved =
          same[i] == nullptr ? HUGE_VAL : std::abs(same[i]->value - reference[i].value);
      spreads[i] = std::max(spreads[i], moved);
    }
  }
  return spreads;
}

bool IsInTable(const PrintedNumber& number) { return number.label.empty() && !number.is_integer; }

// A number of the reference, and how far from it the port's may be.
struct Wanted {
  const PrintedNumber* number;
  const PrintedNumber* partner;
  double allowed;

  // Out of its place, a number with few digits would fit too many.
  [[nodiscard]] bool Fits(const PrintedNumber& other) const {
    const double rounded =
        &other == partner ? other.last_digit
                          : std::min(other.last_digit, std::abs(number->value) / kManyRoundings);
    return std::abs(other.value - number->value) <= allowed + rounded;
  }
};

std::vector<Wanted> WantedOf(const PrintedNumbers& reference, const PrintedNumbers& port,
                             const Versions& texts, const Allowance& allowance, bool wants_tables) {
  const std::vector<double> spreads = SpreadsOf(reference, texts.twins);
  const auto partners = PartnersIn(port, reference);
  std::vector<Wanted> wanted;
  for (size_t i = 0; i < reference.size(); ++i) {
    const PrintedNumber& own = reference[i];
    const double size = std::abs(own.value);
    // One that moves so far is a time, or only a residue.
    if ((partners[i] == nullptr && !(wants_tables && IsInTable(own))) ||
        own.digits < kLeastPrintedDigits || !std::isfinite(size) ||
        !(spreads[i] * kManyRoundings <= size))
      continue;
    wanted.push_back(
        {&own, partners[i],
         own.last_digit + (allowance.tolerance ? allowance.tolerance->Allowed(size) : 0) +
             (kPortExcuse * spreads[i]) + (kChance * kManyRoundings * allowance.epsilon * size)});
  }
  return wanted;
}

// As under another heading. A further column might give them another meaning.
bool ComeInOrder(const std::vector<Wanted>& wanted, const PrintedNumbers& reference,
                 const PrintedNumbers& port) {
  const auto counts = [](const PrintedNumber& number) {
    return IsInTable(number) && number.value != 0;
  };
  if (std::ranges::count_if(port, counts) > std::ranges::count_if(reference, counts)) return false;
  auto at = port.begin();
  return std::ranges::all_of(wanted, [&](const Wanted& each) {
    at = std::find_if(at, port.end(), [&](const PrintedNumber& other) { return each.Fits(other); });
    if (at == port.end()) return false;
    ++at;
    return true;
  });
}

// Of the port's numbers that the reference does not have; null if there is none.
const PrintedNumber* NearestStray(const PrintedNumber& missing, const PrintedNumbers& reference,
                                  const PrintedNumbers& port) {
  std::multimap<double, double> digits;
  for (const PrintedNumber& number : reference) {
    if (std::isfinite(number.value)) digits.emplace(number.value, number.last_digit);
  }
  const PrintedNumber* nearest = nullptr;
  for (const PrintedNumber& own : port) {
    const auto fits = [&](auto at) {
      return std::abs(at->first - own.value) <=
             at->second + own.last_digit + (std::abs(own.value) * 1e-12);
    };
    const auto above = digits.lower_bound(own.value);
    if (own.is_integer || (above != digits.end() && fits(above)) ||
        (above != digits.begin() && fits(std::prev(above))))
      continue;
    if (nearest == nullptr ||
        std::abs(own.value - missing.value) < std::abs(nearest->value - missing.value))
      nearest = &own;
  }
  return nearest;
}

TextComparison::Number Told(const PrintedNumber& number, std::string_view text) {
  return {number.value, number.last_digit, std::string(Trimmed(number.shown)),
          1 + static_cast<size_t>(std::count(text.begin(), number.shown.begin(), '\n'))};
}

}  // namespace

TextComparison CompareTexts(const Versions& texts, const Allowance& allowance, bool wants_tables) {
  const PrintedNumbers reference = NumbersIn(texts.reference);
  const PrintedNumbers port = NumbersIn(texts.port);
  std::vector<Wanted> doubts = WantedOf(reference, port, texts, allowance, wants_tables);
  TextComparison result{.compared = doubts.size()};
  std::vector<bool> is_taken(port.size());
  std::erase_if(doubts, [&](const Wanted& each) {
    if (each.partner == nullptr) return false;
    const PrintedNumber& own = *each.number;
    is_taken[static_cast<size_t>(each.partner - port.data())] =
        std::abs(each.partner->value - own.value) <=
        own.last_digit + (std::abs(own.value) * kPrintedByG);
    return each.Fits(*each.partner);
  });
  if (doubts.empty() ||
      (std::ranges::count(doubts, nullptr, &Wanted::partner) == std::ssize(doubts) &&
       ComeInOrder(doubts, reference, port)))
    return result;
  // Threads, or another wording, may have changed the order.
  std::multimap<double, const PrintedNumber*> elsewhere;
  for (size_t i = 0; i < port.size(); ++i) {
    if (!is_taken[i] && std::isfinite(port[i].value)) elsewhere.emplace(port[i].value, &port[i]);
  }
  const size_t moved = std::erase_if(doubts, [&](const Wanted& each) {
    const auto above = elsewhere.lower_bound(each.number->value);
    return (above != elsewhere.end() && each.Fits(*above->second)) ||
           (above != elsewhere.begin() && each.Fits(*std::prev(above)->second));
  });
  result.is_rearranged = doubts.empty();
  if (doubts.empty()) return result;
  result.reference = Told(*doubts.front().number, texts.reference);
  result.is_paired = doubts.front().partner != nullptr && moved < doubts.size();
  if (const PrintedNumber* own = result.is_paired
                                     ? doubts.front().partner
                                     : NearestStray(*doubts.front().number, reference, port))
    result.port = Told(*own, texts.port);
  return result;
}

bool HasTable(std::string_view text) { return std::ranges::any_of(NumbersIn(text), IsInTable); }

}  // namespace stagescope
