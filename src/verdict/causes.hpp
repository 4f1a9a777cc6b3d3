#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/bad_cells.hpp"

namespace stagescope {

struct Cause {
  std::string word;      // One of the words of `causes` in the JSON.
  std::string sentence;  // Empty if the finding itself says it all.
};

struct Symptoms {
  FieldPair pair;
  const Comparison& comparison;
  const BadCells& cells;
  Criterion criterion;
  double noise = 0;  // What may be left once a cause is undone.
  // What the buffer may have held before: this call's input of the same name, and the same output
  // one call earlier in the run.
  std::optional<ArrayView> before;
  std::optional<ArrayView> previous;
};

// The kinds of bug that the evidence supports. A way of going wrong is named only if undoing it
// leaves noise, and only the simplest such one.
std::vector<Cause> FindCauses(const Symptoms& symptoms);

}  // namespace stagescope
