#pragma once

#include <span>
#include <vector>

#include "nonfinite/taint.hpp"

namespace stagescope {

// Decides which taints are still there at the end of a run. A trace does not say which arrays are
// results, so every array counts as one until a call makes something of it or replaces it. Members
// take the captures in order.
class Survival {
 public:
  Survival(const LineageGraph& graph, std::vector<Taint>& taints)
      : graph_(graph), trace_(graph.trace()), taints_(taints) {}

  // `capture` came from `sources`, and has special cells of their family or not.
  void Read(CaptureId capture, std::span<const TaintedSource> sources, bool is_tainted);
  // Ends the taints that `capture` replaces, other than its own.
  void Replace(CaptureId capture, std::span<const TaintId> own);
  void Begin(TaintId taint);

 private:
  // What a later field of the same name is to an earlier one.
  enum class Succession : uint8_t { kUnrelated, kReplaces, kFollows, kBeside, kKeptApart };

  void End(TaintId taint, CaptureId by);
  [[nodiscard]] Succession SuccessionOf(CaptureId later, CaptureId earlier) const;
  [[nodiscard]] bool Continues(CaptureId later, CaptureId earlier) const;
  [[nodiscard]] bool UsesUp(CaptureId capture, const TaintedSource& source, bool is_tainted) const;
  [[nodiscard]] bool IsUpdatedAgain(CaptureId output) const;

  const LineageGraph& graph_;
  const Trace& trace_;
  std::vector<Taint>& taints_;
  std::vector<std::vector<TaintId>> by_name_;
};

}  // namespace stagescope
