#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ledger/ledger.hpp"
#include "match/mapping.hpp"

namespace stagescope {

// Several processes that compare the same two traces, and share out the fields.
struct Team {
  size_t member = 0;
  size_t size = 1;
  // Every member calls it once. Member 0 gets the bytes of all; in the others it does not return.
  std::function<std::string(const std::string& own)> gather;
};

struct DiffOptions {
  std::optional<Tolerance> tolerance;
  std::string precision;  // For PrecisionNamed.
  FilterText filter;
  bool common_only = false;        // Calls and fields that one side lacks are not gaps.
  bool all = false;                // The figures and the bad cells of every field are wanted.
  bool depth = false;              // So are each stage's error and noise.
  bool halos = false;              // Halos are compared as any other cells are.
  bool may_share_nothing = false;  // That is then a gap, and no error.
  bool has_recorded_run = false;   // So the filters and --stop-after of the run are its own too.
  std::vector<const Trace*> noise;
  Mapping mapping;
  Team team;
  std::vector<Gap> gaps;  // What the caller knows to stand in the way of a pass.
  Options given;          // What Parse made these from.

  // From the names of kDiffOptions and kSharedOptions; it ignores any other. `mapping` stands in
  // for the file of "map". Throws Error.
  static DiffOptions Parse(const Options& options, std::optional<Mapping> mapping = std::nullopt);
};

}  // namespace stagescope
