#pragma once

#include <map>
#include <set>
#include <string>

#include "live/call_finder.hpp"

namespace stagescope {

// All the ranks and blocks of a reference as whole arrays, for a run that is split differently.
class JoinedReference {
 public:
  // Throws Error.
  explicit JoinedReference(const RecordSettings& settings);

  [[nodiscard]] const Trace& trace() const { return trace_; }
  // Whether the reference declares a place for a field of this name.
  [[nodiscard]] bool Places(const std::string& name) const { return placed_names_.contains(name); }
  // The global array of which the run's capture is a part, or kNone.
  CaptureId Find(const Trace& run, CaptureId capture);
  // Whether Find has been given every cell of every field.
  [[nodiscard]] bool IsCovered(const Filter& filter) const;
  void Forget(CallId call) { partners_.erase(call); }

 private:
  Trace Load(const RecordSettings& settings);

  std::set<std::string> placed_names_;
  Trace trace_;
  CallFinder finder_;
  std::vector<uint64_t> cells_found_;  // By capture.
  std::map<CallId, CallId> partners_;  // Of the run's open calls.
};

}  // namespace stagescope
