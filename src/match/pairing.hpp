#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/filter.hpp"
#include "trace/trace.hpp"

namespace stagescope {

enum class Fate : uint8_t {
  kMissing,  // The other trace should have this call and does not.
  kPaired,
  kLeftOut,      // By a filter or the mapping.
  kUnrecorded,   // The other trace was recorded with a filter, or its program stopped before it.
  kOnlyAPrefix,  // It has no fields, and the other trace writes "outer/inner" as one name.
  kAmbiguous,    // It ran on one of several threads, and no meta value says which call it is.
  kUnaligned,    // One side has too many more calls like it to tell which are extra.
};

struct CallPairing {
  struct Calls {
    std::vector<CallId> partner;  // kNone unless the fate is kPaired.
    std::vector<Fate> fate;
  };

  Calls reference;
  Calls run;
  // Whether some partners could not have been told from the calls before them alone.
  bool needed_hindsight = false;
  // Stages whose meta values had nothing in common, so that their calls paired in order, and the
  // reference's first such call.
  std::map<std::string, CallId> paired_despite_meta;
};

// Pairs calls by rank, path and meta values, inside parents that are paired; calls that these do
// not tell apart pair in order. Where one side has more of those, their contents decide which are
// extra.
CallPairing PairCalls(const Trace& reference, const Trace& run, const Filter& filter);

}  // namespace stagescope
