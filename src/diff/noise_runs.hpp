#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "base/recent_map.hpp"
#include "match/reconcile.hpp"
#include "verdict/spread.hpp"

namespace stagescope {

// The runs that measure noise. Each is a twin of the side whose command line it has. If that does
// not decide, its distance from the nearer side counts, so that a twin of a faulty run cannot pass
// that run's errors off as noise.
class NoiseRuns {
 public:
  // Throws Error if a trace cannot serve.
  NoiseRuns(const Trace& reference, const Trace& run, const std::vector<const Trace*>& noise);

  // None if no twin has the field.
  std::optional<Spread> SpreadOf(const FieldPair& pair);

 private:
  struct Twin {
    const Trace* trace;
    // For the reference's calls and for the run's; empty for a side that it is no twin of.
    std::array<std::vector<CallId>, 2> partner;
  };

  std::optional<Spread> Measure(const FieldPair& pair, const Twin& twin, bool of_run);

  std::vector<Twin> twins_;
  RecentMap<Hash, std::optional<ErrorStats>, HashHasher, 1 << 13U> known_;
};

// The field of `call` that has the side and name of `capture`, and is as many-th of that name.
CaptureId PartnerField(const Trace& from, CaptureId capture, const Trace& in, CallId call);

}  // namespace stagescope
