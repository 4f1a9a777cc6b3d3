#pragma once

#include <set>
#include <string>
#include <vector>

#include "ledger/ledger.hpp"
#include "ledger/notice.hpp"
#include "lineage/lineage_graph.hpp"
#include "nonfinite/births.hpp"

namespace stagescope {

// A birth, and what became of it.
struct SpecialOrigin {
  // `cause` and `follows` are positions in OriginSearch::origins here.
  Birth birth;
  bool survives = false;  // Itself, or as the NaN that it caused.
  bool spreads = false;
  // The outputs that it passed through: the first and the last few, if there are many.
  std::vector<CaptureId> path;
  uint64_t path_length = 0;
  CaptureId ended_by = kNone;
  uint32_t first_alike = kNone;  // The first origin with this stage, field, kind and fate.
  uint32_t first_gone = kNone;   // An earlier one that differs only in that it does not survive.
  std::set<uint32_t> receivers;  // The ranks that exchanges passed it on to.
  uint64_t repeats = 0;          // Of that first one: how many more there are, listed or not.

  [[nodiscard]] bool fails() const { return survives && !birth.expected; }
  [[nodiscard]] bool looks_deliberate() const { return birth.looks_like_padding && !spreads; }
};

inline constexpr size_t kPathEnds = 16;
inline constexpr size_t kMostAlike = 20;

struct OriginSearch : Account {
  const LineageGraph* graph = nullptr;
  std::vector<SpecialOrigin> origins;  // In order of capture; at most kMostAlike of a sort.
  uint64_t examined = 0;               // The floating-point fields.
  Notices notices;
};

// `expect` adds to the --expect that the trace was recorded with. Throws Error if there is nothing
// to examine, or an entry of `expect` names nothing.
OriginSearch FindOrigins(const LineageGraph& graph, const std::string& expect);

}  // namespace stagescope
