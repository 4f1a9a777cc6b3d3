#pragma once

#include "locate/guilty_statement.hpp"
#include "locate/history.hpp"

namespace stagescope {

// A cell that a finding has shown to be wrong.
struct WrongCell {
  std::string variable;  // By the port's name.
  int64_t cell = 0;      // In the order of memory.
  bool is_input = false;
  double reference = 0;
  double port = 0;
};

// Goes back from the cell in both programs, through the assignments whose values the other does not
// have, to the first. `reference` has its noise. None if neither has assigned the cell.
std::optional<GuiltyStatement> LocateStatement(const History& reference, const History& port,
                                               const WrongCell& wrong, double port_epsilon);

}  // namespace stagescope
