#include "analysis/gaps.hpp"

#include <algorithm>

namespace stagescope {
namespace {

// A transfer without fields has nothing to compare, and a program on the host has no such stage.
std::vector<bool> BareTransfers(const Trace& trace) {
  std::vector<bool> bare(trace.calls.size());
  for (CallId id = 0; id < trace.calls.size(); ++id) {
    const StageKind kind = trace.WorkOf(id).kind;
    bare[id] = kind == StageKind::kUpload || kind == StageKind::kDownload;
    if (trace.calls[id].parent != kNone) bare[trace.calls[id].parent] = false;
  }
  for (const Capture& capture : trace.captures) bare[capture.call] = false;
  return bare;
}

}  // namespace

void GapList::Add(Gap gap) {
  const Trace& trace = gap.in_reference ? reference_ : run_;
  const auto [entry, is_new] = known_.try_emplace(
      {gap.kind, gap.in_reference, gap.call == kNone ? std::string() : trace.PathOf(gap.call),
       gap.capture == kNone ? std::string() : trace.FieldOf(gap.capture).name, gap.detail},
      gaps_.size());
  if (is_new) {
    gaps_.push_back(std::move(gap));
  } else {
    gaps_[entry->second].count += gap.count;
  }
}

void GapList::AddCutShort(bool in_reference, uint32_t process, const CallPairing& pairing) {
  const Trace& trace = in_reference ? reference_ : run_;
  Gap gap{.kind = Gap::Kind::kCutShort,
          .in_reference = in_reference,
          .detail = trace.processes[process].cut_reason};
  // The innermost open call is where it died; failing that, name the last call that it made.
  bool found_open = false;
  for (CallId id = 0; id < trace.calls.size(); ++id) {
    if (trace.calls[id].process != process) continue;
    const bool open = trace.calls[id].status == CallStatus::kOpen;
    if (open || !found_open) gap.call = id;
    found_open = found_open || open;
    const CallId in_run = in_reference ? pairing.reference.partner[id] : id;
    if (in_run != kNone) gap.position = std::max(gap.position, in_run);
  }
  Add(std::move(gap));
}

void GapList::AddRecordingFaults(const CallPairing& pairing) {
  for (const bool in_reference : {false, true}) {
    const Trace& trace = in_reference ? reference_ : run_;
    for (uint32_t process = 0; process < trace.processes.size(); ++process) {
      if (!trace.processes[process].whole()) AddCutShort(in_reference, process, pairing);
      for (const Note& note : trace.processes[process].notes) {
        if (note.IsFailure() || note.kind == Note::Kind::kUnseen) {
          Add({.kind = Gap::Kind::kFailure,
               .in_reference = in_reference,
               .detail = note.Headline()});
        }
        if (note.kind != Note::Kind::kMisuse) continue;
        Add({.kind = Gap::Kind::kMisuse, .in_reference = in_reference, .detail = note.message});
      }
    }
  }
}

void GapList::AddUnreadParts(const Filter& filter) {
  for (const bool in_reference : {false, true}) {
    const Trace& trace = in_reference ? reference_ : run_;
    const auto add = [&](std::string detail) {
      Add({.kind = Gap::Kind::kFailure,
           .in_reference = in_reference,
           .detail = std::move(detail),
           .position = kNone});
    };
    if (const std::string ranks = trace.MissingRanks();
        !ranks.empty() && filter.text().rank.empty())
      add("there is no file of " + ranks);
    for (const auto& [name, reason, may_hold_values] : trace.skipped) {
      if (may_hold_values && filter.KeepsField(name)) add("'" + name + "' is skipped: " + reason);
    }
  }
}

void GapList::AddUnpairedCalls(const CallPairing& pairing, bool common_only) {
  // Once the run has such a gap, the reference's would say the same again.
  bool run_is_ambiguous = false;
  for (const bool in_reference : {false, true}) {
    const Trace& trace = in_reference ? reference_ : run_;
    const CallPairing::Calls& calls = in_reference ? pairing.reference : pairing.run;
    const std::vector<bool> is_bare_transfer = BareTransfers(trace);
    CallId position = 0;
    for (CallId id = 0; id < trace.calls.size(); ++id) {
      const Fate fate = calls.fate[id];
      if (!in_reference) position = id;
      if (in_reference && fate == Fate::kPaired) position = calls.partner[id] + 1;
      const CallId parent = trace.calls[id].parent;
      if (parent != kNone && calls.fate[parent] == fate) continue;
      if (trace.WorkOf(id).added_ns || is_bare_transfer[id]) continue;
      Gap gap{.in_reference = in_reference, .call = id, .position = position};
      const bool ambiguous = fate == Fate::kAmbiguous && !(in_reference && run_is_ambiguous);
      run_is_ambiguous = run_is_ambiguous || (ambiguous && !in_reference);
      gap.kind = ambiguous ? Gap::Kind::kAmbiguousCall : Gap::Kind::kMissingCall;
      if (ambiguous || (fate == Fate::kMissing && !common_only)) Add(std::move(gap));
    }
  }
}

std::vector<Gap> GapList::Take() {
  std::ranges::stable_sort(gaps_, {},
                           [](const Gap& gap) { return std::pair(gap.position, gap.kind); });
  return std::move(gaps_);
}

}  // namespace stagescope
