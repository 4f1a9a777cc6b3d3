#pragma once

#include <span>
#include <vector>

#include "nonfinite/taint.hpp"

namespace stagescope {

// Decides which taints are still there at the end of a run. A trace does not say which arrays are
// results, so every array counts as one until a call makes something of it or replaces it. Members
// take the captures in order.
// - A floating-point output that is made from it ends it, unless the stage updates it call after
//   call. One of under a quarter of its size is taken for a diagnostic, and ends only padding.
// - So does a field of its name that overwrites it, or follows it in its stage at a later time.
//   Calls that differ in a key that is no time, such as a block, do not replace each other.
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
