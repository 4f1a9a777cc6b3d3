#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "diff/judge.hpp"
#include "diff/port_precisions.hpp"
#include "kernels/nudge.hpp"
#include "live/private_memory.hpp"
#include "live/reference_guide.hpp"
#include "trace/job.hpp"
#include "trace/memory_trace.hpp"

namespace stagescope {

// What a step of the comparison has to tell the recorder.
struct LiveOutcome {
  std::string events;  // Framed.
  std::string report;
  std::vector<std::string> arrays;  // To be stored, though the level keeps none.
  bool replaced = false;
  int status = 0;
};

// Feeds the fields of a running process to the judge, to stop at a finding, and isolates them. It
// gives no verdict: Diff does that from the trace, which this sees to it has all that is needed.
// Not thread-safe. Members throw Error.
class LiveRun {
 public:
  LiveRun(const Origin& origin, const std::string& trace, bool judges);

  void Begin(BeginEvent event, const std::string& path);
  void Capture(const CaptureEvent& event, FieldInfo field, std::byte* data, bool writable,
               LiveOutcome& outcome);
  void Expect(uint64_t call, LiveOutcome& outcome);
  void End(uint64_t call);

 private:
  // The values of a pair are let go with the last of these.
  using Held = std::shared_ptr<const FieldPair>;
  struct OpenCall {
    CallId id = 0;
    std::vector<Held> inputs;
  };

  void JudgeField(const Held& pair, OpenCall& call, LiveOutcome& outcome);
  void Announce(const Held& pair, const OpenCall& call, LiveOutcome& outcome);
  void Isolate(const FieldPair& pair, std::byte* data, LiveOutcome& outcome);
  // None unless this is a twin that nudges.
  [[nodiscard]] std::optional<Nudge> NudgeFor(const FieldPair& pair) const;
  void PerturbInput(const FieldPair& pair, std::byte* data, LiveOutcome& outcome);
  void KeepValues(CaptureId capture, LiveOutcome& outcome) const;

  RecordSettings settings_;
  std::optional<Twin> twin_;
  std::set<std::string> lone_outputs_;
  PortPrecisions precisions_;
  PrivateMemory private_memory_;
  bool judges_;
  bool announces_ = true;  // Not under `check`, whose logs hold what the program printed.
  MemoryTrace memory_;
  Trace& run_;
  ReferenceGuide guide_;
  DiffResult result_;
  Judge judge_;
  std::unordered_map<uint64_t, OpenCall> open_;
  std::map<std::string_view, Held> latest_;  // By name: a later field may be a copy of a part.
  std::set<std::string> said_;
};

}  // namespace stagescope
