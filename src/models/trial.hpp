#pragma once

#include "base/transformed.hpp"
#include "diff/result.hpp"
#include "models/twins.hpp"
#include "models/view_trace.hpp"

namespace stagescope::models {

// An isolated pass of the port and the reference's values, as two traces in the port's names, and
// what Diff makes of them. What a layer's own code hands to an inner one is an output of the first.
class Trial {
 public:
  // `untouched` has results that count in place of those in `reference`; it may be null.
  // What passed in an `earlier` trial of the same pass, with less noise, is not looked at again.
  Trial(const Pass& reference, const Pass* untouched, std::shared_ptr<const IsolatedPass> port,
        const TwinNoise& noise, DiffOptions options, const Trial* earlier);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  [[nodiscard]] const IsolatedPass& port() const { return *port_; }
  [[nodiscard]] uint32_t TapOf(uint32_t result) const { return taps_[diff.results[result].run]; }
  [[nodiscard]] std::vector<uint32_t> FaultyTaps() const {
    return Transformed(diff.findings,
                       [&](const Finding& finding) { return TapOf(finding.result); });
  }
  void MeasureDepth();
  // Writes `reference.trace`, with its noise, and `port.trace`. Throws Error.
  void Save(const std::string& directory) const;

  DiffResult diff;

 private:
  void AddCalls();
  void AddTap(uint32_t id, const TwinNoise& noise);
  void AddLoneResults();

  const Pass& reference_;
  const Pass* untouched_;
  std::shared_ptr<const IsolatedPass> port_;
  ViewTrace theirs_;
  ViewTrace ours_;
  ViewTrace noise_;
  std::vector<CallId> calls_;   // By layer.
  std::vector<uint32_t> taps_;  // By the port's capture.
};

}  // namespace stagescope::models
