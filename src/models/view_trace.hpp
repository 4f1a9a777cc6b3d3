#pragma once

#include "models/pass.hpp"

namespace stagescope::models {

using Witnesses = std::unordered_map<Hash, Witness, HashHasher>;

// A trace whose arrays are views of those in a pass.
class ViewTrace {
 public:
  explicit ViewTrace(Options options = {});

  // `first` and `last` count the captures that it spans, which stand in for a clock.
  CallId AddCall(const Layer& layer, const Site& site, CallId parent, uint64_t first,
                 uint64_t last);
  // Without a `summary`, it takes one.
  CaptureId AddCapture(Capture capture, FieldInfo field, const ArrayView& view, uint64_t time,
                       const Summary* summary);

  void SetWitnesses(Witnesses witnesses) {
    trace_.witnesses = std::make_shared<Witnesses>(std::move(witnesses));
  }

  [[nodiscard]] const Trace& trace() const { return trace_; }

 private:
  class Store;

  Trace trace_;
  std::shared_ptr<Store> store_;
};

}  // namespace stagescope::models
