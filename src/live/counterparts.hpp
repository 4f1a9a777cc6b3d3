#pragma once

#include <map>
#include <memory>

#include "match/axes.hpp"
#include "trace/view.hpp"

namespace stagescope {

// Adds captures to a reference that hold its values as a running program's array has them: with
// the same order of axes, or for the same part of a global array.
class Counterparts {
 public:
  explicit Counterparts(Trace& reference);

  // `id` itself if its axes are the run's already.
  CaptureId WithAxesOf(CaptureId id, const FieldInfo& run);
  // The cells of the global array `whole` that the run's capture holds. Its halo and its padding
  // keep the run's own values, so that isolation hides no skipped exchange. If the global shapes
  // differ, it is all of `whole`.
  CaptureId PartOf(const Trace& joined, CaptureId whole, const Trace& run, CaptureId capture);
  void Release(CaptureId id);

 private:
  class Store;

  CaptureId Add(Capture capture, FieldInfo field, ArrayView view);

  Trace& reference_;
  std::shared_ptr<Store> store_;
  AxisMatcher matcher_;
  std::map<std::string, uint32_t> fields_;
};

}  // namespace stagescope
