#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/bad_cells.hpp"

namespace stagescope {

struct Cause {
  std::string word;      // One of the words of `causes` in the JSON.
  std::string sentence;  // Empty if the finding itself says it all.
  // If it may be a convention: the keys of the [[field]] rules that would declare it harmless.
  std::vector<std::string> rules;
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
  std::vector<const FieldInfo*> keys;  // The call's lists of integers, which may name its records.
  bool follows_floats = false;         // The call has a floating-point input of this shape.
  bool is_narrowed = false;
};

// These look for a difference that a mapping can declare, in a field that fits in memory.
std::optional<Cause> FindWrapping(const Symptoms& symptoms, const ArrayPair& arrays, double noise);
std::optional<Cause> FindSigns(const ArrayPair& arrays, double noise);
std::optional<Cause> FindReordering(const Symptoms& symptoms, const ArrayPair& arrays,
                                    double noise);

// The kinds of bug that the evidence supports. A way of going wrong is named only if undoing it
// leaves noise, and only the simplest such one.
std::vector<Cause> FindCauses(const Symptoms& symptoms);

}  // namespace stagescope
