#pragma once

#include <array>

#include "locate/history.hpp"

// Two programs that are cut into other routines share few fields, but most of their values.
namespace stagescope {

// A number that differs, as one program has it.
struct OddNumber {
  double value = 0;
  double slack = 0;  // What printing or storing it may have changed.
};

struct Parting {
  GuiltyStatement statement;
  std::vector<std::string> before;  // Other lines with values of their own that it is made from.
  std::vector<std::string> after;   // Those by which it reaches the number.
  bool is_recent = false;           // It is in the call that the histories end in.
};

// Goes back from a number through two whole runs, to the first value that the other program never
// computes and that leads to none that it does. `reference` has its noise, and comes first in
// `odd`.
std::optional<Parting> FindParting(const History& reference, const History& port,
                                   const std::array<OddNumber, 2>& odd, double port_epsilon);

}  // namespace stagescope
