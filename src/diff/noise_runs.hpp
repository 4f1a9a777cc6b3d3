#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "base/recent_map.hpp"
#include "match/reconcile.hpp"
#include "verdict/excess.hpp"
#include "verdict/spread.hpp"

namespace stagescope {

// The traces of noise, and the runs made with --jitter. Each of those is a twin of the side whose
// command line it has. If that does not decide, its distance from the nearer side counts, so that a
// twin of a faulty run cannot pass that run's errors off as noise.
class NoiseRuns {
 public:
  // Throws Error if a trace cannot serve.
  NoiseRuns(const Trace& reference, const Trace& run, const std::vector<const Trace*>& noise);

  // Each is none if no trace of its kind has the field.
  [[nodiscard]] std::optional<Noise> NoiseOf(const FieldPair& pair,
                                             const Precision& precision) const;
  std::optional<Spread> SpreadOf(const FieldPair& pair);

 private:
  struct Other {
    const Trace* trace;
    // For the reference's calls and for the run's; empty for a side that it is no twin of.
    std::array<std::vector<CallId>, 2> partner;
  };

  std::optional<Spread> Measure(const FieldPair& pair, const Other& twin, bool of_run);

  std::vector<Other> jittered_;
  std::vector<Other> maps_;
  RecentMap<Hash, std::optional<ErrorStats>, HashHasher, 1 << 13U> known_;
};

// The field of `call` that has the side and name of `capture`, and is as many-th of that name.
CaptureId PartnerField(const Trace& from, CaptureId capture, const Trace& in, CallId call);

}  // namespace stagescope
