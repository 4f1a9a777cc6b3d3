#pragma once

#include <cstdint>
#include <vector>

#include "lineage/lineage_graph.hpp"
#include "trace/specials.hpp"

namespace stagescope {

using TaintId = uint32_t;

// The special cells of one family in one array. Captures of the same bytes share it.
struct Taint {
  CaptureId capture = kNone;
  Family family = kNanFamily;
  bool expected = false;   // All of it.
  bool steady = true;      // It has not spread since it was born.
  uint32_t birth = kNone;  // The most suspicious of those that it stems from.
  TaintId under = kNone;   // The older taint, such as padding, on top of which that was born.
  uint32_t first_source = 0;

  bool is_last = true;    // No call has made anything of it, and nothing has replaced it.
  bool is_state = false;  // A stage updates it over and over, so being read does not end it.
  bool removed = false;   // A call made an array of its size from it, with none of these cells.
  bool is_slice = false;  // Others of its name lie beside it, so they do not take its place.
  CaptureId ended_by = kNone;
  uint64_t cells_viewed = 0;
};

// A source of a capture that holds special cells.
struct TaintedSource {
  CaptureId capture;
  Relation relation;
  TaintId taint;
};

// Which taints came from which. Sources always come earlier.
struct TaintGraph {
  std::vector<Taint> taints;
  std::vector<TaintId> sources;

  [[nodiscard]] std::span<const TaintId> SourcesOf(TaintId id) const {
    const size_t end = id + 1 < taints.size() ? taints[id + 1].first_source : sources.size();
    return std::span(sources).subspan(taints[id].first_source, end - taints[id].first_source);
  }
};

}  // namespace stagescope
