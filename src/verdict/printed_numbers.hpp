#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "kernels/cells.hpp"

// A number that a wrapped program only prints is in no field, so what the two print is compared
// too.
namespace stagescope {

struct Printouts {
  std::string reference;
  std::string port;
  std::vector<std::string>
      twins;           // Of the reference. They show its noise, and which numbers are times.
  double epsilon = 0;  // The coarsest that the port computes in.
  std::optional<Tolerance> tolerance;
};

// The reference's line and the port's, at the first real number that rounding does not explain.
// Numbers pair by the letters of their lines, and the rest in order if they are equally many.
std::optional<std::array<std::string, 2>> FirstOtherLines(const Printouts& printed);

}  // namespace stagescope
