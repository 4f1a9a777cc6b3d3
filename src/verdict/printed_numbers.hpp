#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/cells.hpp"

// The numbers in what two programs print, or write as text.
namespace stagescope {

// One text or file, as each run of a check made it.
struct Versions {
  std::string reference;
  std::string port;
  std::vector<std::string> twins;  // They show the reference's noise, and which numbers are times.
};

struct Allowance {
  double epsilon = 0;       // The coarsest that the port computes in.
  bool is_coarser = false;  // Than the reference's.
  std::optional<Tolerance> tolerance;
  bool has_doubles = true;  // In the reference. Raw data is then taken to be of those.
};

struct TextComparison {
  struct Number {
    double value = 0;
    double last_digit = 0;
    std::string shown;  // Its line, or if that is long its word.
    size_t line = 0;
  };
  // The first real number that rounding does not explain, and one of the port's that may stand
  // for it.
  std::optional<Number> reference;
  std::optional<Number> port;
  bool is_paired = false;      // The two are in the same place.
  bool is_rearranged = false;  // The port has all of them, but in another order.
  size_t compared = 0;
};

// Numbers pair by the letters of their lines, and the rest in order if they are equally many. With
// `wants_tables`, those on lines without words must be somewhere in the port's text.
TextComparison CompareTexts(const Versions& texts, const Allowance& allowance, bool wants_tables);

// Whether it has real numbers on a line without words.
bool HasTable(std::string_view text);

}  // namespace stagescope
