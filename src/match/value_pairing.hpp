#pragma once

#include <string>
#include <vector>

#include "match/mapping.hpp"

// Two wrapped programs have the names that their authors chose, and no marks to agree on.
namespace stagescope {

struct ValuePairing {
  std::string mapping;             // As the text of a file. Empty if the names need none.
  std::vector<std::string> pairs;  // "reference's = run's", the stages first.

  // `whereabouts` tells the user how to get at its text.
  [[nodiscard]] Mapping AsMapping(const std::string& path, const std::string& whereabouts) const;
};

// Whether each has a stage or a field that the other lacks; or C may have Fortran's indices, and so
// another order in memory.
bool MayNeedPairing(const Trace& reference, const Trace& run);
// Pairs such stages and fields by their values, and by what their names have in common.
ValuePairing PairByValues(const Trace& reference, const Trace& run);

}  // namespace stagescope
