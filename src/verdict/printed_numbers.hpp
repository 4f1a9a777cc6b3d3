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
};

struct TextComparison {
  // Of a long line, only the number.
  struct Lines {
    std::string reference;
    std::string port;
    size_t port_line = 0;
  };
  std::optional<Lines> first;       // At the first real number that rounding does not explain.
  bool has_unpaired_table = false;  // Reals of the reference, on lines without words.
};

// Numbers pair by the letters of their lines, and the rest in order if they are equally many.
TextComparison CompareTexts(const Versions& texts, const Allowance& allowance);

}  // namespace stagescope
