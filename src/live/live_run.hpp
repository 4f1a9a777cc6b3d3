#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "analysis/diff.hpp"
#include "live/call_finder.hpp"
#include "live/counterparts.hpp"
#include "live/joined_reference.hpp"
#include "trace/memory_trace.hpp"

namespace stagescope {

// What a step of the comparison has to tell the recorder.
struct LiveOutcome {
  std::string notes;  // Framed events.
  std::string report;
  bool replaced = false;
  bool stop = false;
};

// Compares a running process with a reference, field by field, by the rules of `diff`. It holds
// values only for the inputs of open calls. Not thread-safe. Members throw Error.
class LiveRun {
 public:
  LiveRun(const Origin& origin, const std::string& trace, bool judges);

  void Begin(BeginEvent event, const std::string& path, Site site);
  void Capture(const CaptureEvent& event, FieldInfo field, std::byte* data, bool writable,
               LiveOutcome& outcome);
  void End(uint64_t call);
  // Sets `stop` unless the verdict is a pass.
  void Close(bool whole, LiveOutcome& outcome);

 private:
  struct OpenCall {
    CallId id = 0;
    std::vector<FieldPair> inputs;
    std::set<CaptureId> taken;  // Of the reference.
  };

  CaptureId FindPartner(OpenCall& call, CaptureId capture);
  CaptureId FindNamesake(OpenCall& call, CaptureId capture);
  CaptureId FindPart(CaptureId capture);
  [[nodiscard]] bool IsSplitAlike(const OpenCall& call, const FieldInfo& field) const;
  void Release(const FieldPair& pair);
  bool LeavesVerdictToRun(bool whole, LiveOutcome& outcome);
  void JudgeField(const FieldPair& pair, LiveOutcome& outcome);
  void Isolate(const FieldPair& pair, std::byte* data, bool writable, LiveOutcome& outcome);

  RecordSettings settings_;
  bool judges_;
  Trace reference_;
  std::vector<std::string> stage_names_;  // For the judge, since the reference's may grow.
  Counterparts counterparts_;
  bool has_seen_placement_ = false;
  bool has_left_fields_ = false;           // To `diff`, since they have no place.
  std::optional<JoinedReference> joined_;  // Once the run proves to be split differently.
  MemoryTrace memory_;
  Trace& run_;
  CallFinder finder_;
  GapList gaps_;
  Judge judge_;
  DiffResult result_;
  std::unordered_map<uint64_t, OpenCall> open_;
  std::map<std::tuple<std::string, uint32_t, std::string>, uint32_t> sites_;
  std::set<std::string> said_;
};

}  // namespace stagescope
