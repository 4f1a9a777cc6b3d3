#pragma once

#include <cstdint>
#include <vector>

#include "base/progress.hpp"
#include "lineage/lineage.hpp"
#include "trace/specials.hpp"

namespace stagescope {

// The fields that a search takes for possible sources. Linking every output of a wide call to every
// input would be quadratic, so only the first to ask gets all; the rest get namesakes, and the
// first.
class SourceFields {
 public:
  // Which fields of a wide call it looks at.
  enum Scope : uint8_t { kAll, kOnlyAdded };

  SourceFields(const Trace& trace, Scope scope) : trace_(trace), scope_(scope) {}

  void Add(CaptureId capture);
  // Appends those of one side of a call that come before `target`.
  void Append(CallId call, Side side, CaptureId target, Relation relation,
              std::vector<Link>& sources);

 private:
  struct Listed {
    std::array<std::vector<CaptureId>, 2> sides;
    std::array<bool, 2> was_given{};
  };

  const Trace& trace_;
  Scope scope_;
  std::unordered_map<CallId, Listed> calls_;
};

// The lineage of a whole trace: the links between calls, and those through them.
class LineageGraph {
 public:
  // Throws Error if the trace has no fields.
  LineageGraph(const Trace& trace, Progress& progress);

  // Replaces `sources` with what the capture's values came from.
  void SourcesOf(CaptureId capture, SourceFields& fields, std::vector<Link>& sources) const;
  // The nearest call around this one that has fields, or kNone.
  [[nodiscard]] CallId OwnerOf(CallId call) const { return owners_[call]; }
  [[nodiscard]] bool Has(CallId call, Side side) const {
    return ((sides_[call] >> static_cast<unsigned>(side)) & 1U) != 0;
  }
  // It serves for formats that keep no summaries too.
  [[nodiscard]] Summary SummaryOf(CaptureId capture) const {
    return computed_.empty() ? trace_.DetailsOf(capture).summary : computed_[capture];
  }
  [[nodiscard]] uint64_t CountOf(CaptureId capture, Family family) const {
    return has_family_[(2 * size_t{capture}) + family] ? CellsOf(SummaryOf(capture), family).count
                                                       : 0;
  }
  [[nodiscard]] uint32_t NameOf(CaptureId capture) const { return lineage_.NameOf(capture); }
  [[nodiscard]] CaptureId WriterOf(CaptureId input) const { return lineage_.WriterOf(input); }
  [[nodiscard]] const Trace& trace() const { return trace_; }

 private:
  const Trace& trace_;
  Lineage lineage_;
  std::vector<Summary> computed_;
  std::vector<bool>
      has_family_;  // By capture and family, which spares reading most summaries again.
  std::vector<uint8_t> sides_;
  std::vector<CallId> owners_;
  // Among the calls of one owner that have outputs.
  std::vector<CallId> previous_;
  std::vector<CallId> last_inside_;
};

// The part of the graph around one field.
struct LineageWalk {
  struct Edge {
    CaptureId from;
    CaptureId to;
    Relation relation;
  };

  CaptureId start = kNone;
  bool forward = false;
  std::vector<CaptureId> fields;  // From `start` outwards.
  std::vector<Edge> edges;
  std::vector<CaptureId> cut;  // Sorted. The fields beyond which the depth kept it from looking.
};

// `depth` counts the calls that are passed through.
LineageWalk WalkLineage(const LineageGraph& graph, CaptureId start, bool forward, uint64_t depth);

}  // namespace stagescope
