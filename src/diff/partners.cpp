#include "diff/partners.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"
#include "diff/lone_fields.hpp"
#include "match/conformed_run.hpp"
#include "match/flat_files.hpp"
#include "trace/conform.hpp"

namespace stagescope {
namespace {

bool WasHalted(const Trace& trace) {
  return std::ranges::any_of(trace.processes, [](const Process& process) {
    return std::ranges::any_of(process.notes,
                               [&](const Note& note) { return process.WasHaltedBy(note); });
  });
}

class Matchmaker {
 public:
  Matchmaker(DiffResult& result, Ledger& ledger)
      : result_(result),
        ledger_(ledger),
        run_(*result.run),
        reference_(*result.reference),
        filter_(result.options.filter),
        pairing_(PairCalls(reference_, run_, filter_)),
        halted_{WasHalted(run_), WasHalted(reference_)},
        partners_(run_.captures().size(), kNone),
        are_wrapped_(IsWrapped(reference_) && IsWrapped(run_)) {}

  std::vector<CaptureId> Run() {
    for (const bool in_reference : {false, true}) {
      EnterUnread(in_reference);
      EnterCalls(in_reference);
    }
    for (const auto& [variable, units] : FindOtherClocks(reference_, run_)) {
      if (!filter_.KeepsField(variable)) continue;
      ledger_.Add({.kind = Gap::Kind::kOtherClock,
                   .name = variable,
                   .detail = Quoted(units[0]) + " and " + Quoted(units[1]),
                   .position = kNone});
    }
    for (CallId call = 0; call < run_.calls().size(); ++call) {
      if (pairing_.run.partner[call] != kNone) PairFields(pairing_.run.partner[call], call);
    }
    if (are_wrapped_) PartInputsOfFusedCalls();
    if (are_wrapped_) EnterFoundFields();
    if (are_wrapped_) NoteWhatWrappingMisses(run_, result_.notices);
    for (const auto& [path, call] : pairing_.paired_despite_meta) {
      const CallId partner = pairing_.reference.partner[call];
      if (partner == kNone) continue;
      result_.notices.push_back(
          {Notice::Kind::kPairedDespiteMeta,
           {path, DescribeMeta(reference_.MetaOf(call)), DescribeMeta(run_.MetaOf(partner))}});
    }
    for (const auto& [side, notice] : uncommon_) result_.notices.push_back(notice);
    return std::move(partners_);
  }

 private:
  [[nodiscard]] const Trace& TraceOf(bool in_reference) const {
    return in_reference ? reference_ : run_;
  }

  void EnterUnread(bool in_reference) {
    const Trace& trace = TraceOf(in_reference);
    const Trace& other = TraceOf(!in_reference);
    Notice harmless{Notice::Kind::kSkipped, {}, 0, &trace};
    for (const auto& [name, reason, may_hold_values, file] : trace.skipped) {
      if (!filter_.KeepsField(name)) continue;
      const auto namesake = std::ranges::find(other.skipped, name, &Skipped::name);
      const bool is_shared = namesake != other.skipped.end();
      Gap gap{.kind = Gap::Kind::kUnread,
              .in_reference = in_reference,
              .name = name,
              .detail = reason,
              .position = kNone};
      bool is_gap = may_hold_values;
      if (!is_gap && !file.empty() && trace.format == other.format) {
        gap.kind = Gap::Kind::kOtherFile;
        is_gap = is_shared ? !HaveSameBytes(file, namesake->file) : !result_.options.common_only;
        if (is_shared && in_reference) continue;
      }
      is_gap ? ledger_.Add(std::move(gap)) : harmless.names.push_back(name);
    }
    if (!harmless.names.empty()) result_.notices.push_back(std::move(harmless));
  }

  // Whether this command accepts that a side did not record something. If not, there is a gap.
  bool MayLack(bool in_reference, CallId position) {
    if (result_.options.common_only || (result_.options.has_recorded_run && !in_reference))
      return !halted_[in_reference];
    if (!halted_[in_reference]) {
      ledger_.Add(
          {.kind = Gap::Kind::kUnrecorded, .in_reference = in_reference, .position = position});
    }
    return false;
  }

  void EnterCalls(bool in_reference) {
    const Trace& trace = TraceOf(in_reference);
    const auto& [partner, fate] = in_reference ? pairing_.reference : pairing_.run;
    std::vector<bool> has_child(fate.size());
    for (const Call& call : trace.calls()) {
      if (call.parent != kNone) has_child[call.parent] = true;
    }
    // A program on the host has no transfers, and a time that was measured elsewhere is no work.
    const auto is_only_a_time = [&](CallId id) {
      if (has_child[id] || trace.HasCaptures(id)) return false;
      const Work work = trace.WorkOf(id);
      return work.added_ns || work.kind == StageKind::kUpload || work.kind == StageKind::kDownload;
    };
    const auto leave_out = [&](CallId id, Notice::Kind why) {
      ledger_.LeaveOutCall(in_reference, id);
      CountIn(result_.notices, {why, {in_reference ? "reference" : "run"}, 1, &trace});
    };
    CallId position = 0;
    for (CallId id = 0; id < fate.size(); ++id) {
      if (!in_reference) position = id;
      if (in_reference && fate[id] == Fate::kPaired) position = partner[id] + 1;
      const CallId parent = trace.calls()[id].parent;
      if (fate[id] == Fate::kLeftOut) {
        leave_out(id, Notice::Kind::kFilteredCalls);
      } else if (fate[id] == Fate::kUnrecorded) {
        if (MayLack(!in_reference, position)) leave_out(id, Notice::Kind::kFilteredCalls);
      } else if (fate[id] == Fate::kPaired || fate[id] == Fate::kOnlyAPrefix ||
                 is_only_a_time(id)) {
        ledger_.JudgeCall(in_reference, id, position);
      } else if (fate[id] == Fate::kMissing && result_.options.common_only) {
        leave_out(id, Notice::Kind::kUncommonCalls);
      } else if (fate[id] == Fate::kMissing && IsOwnArrangement(in_reference, id)) {
        ledger_.JudgeCall(in_reference, id, position);
        for (const CaptureId capture : trace.CapturesOf(id))
          EnterLoneField(in_reference, capture, kNone, position);
      } else if (parent == kNone || fate[parent] != fate[id] ||
                 IsOwnArrangement(in_reference, parent)) {
        AddUnpaired(fate[id], {.in_reference = in_reference, .call = id, .position = position});
      }
    }
  }

  // A routine that the other program does not have, or the code between two calls.
  [[nodiscard]] bool IsOwnArrangement(bool in_reference, CallId call) const {
    const std::string& path = TraceOf(in_reference).PathOf(call);
    return are_wrapped_ && (std::ranges::count(TraceOf(!in_reference).stages(), path) == 0 ||
                            path.ends_with(kOwnCode) || path == "main");
  }

  // What one program does to an array in a routine of its own, the other may do inside the next
  // call. So that input may differ, and the call's outputs tell.
  void PartInputsOfFusedCalls() {
    const std::vector<bool> own = FindInputsFromLoneRoutines(run_, reference_);
    const std::vector<bool> theirs = FindInputsFromLoneRoutines(reference_, run_);
    for (CaptureId id = 0; id < partners_.size(); ++id) {
      const CaptureId partner = partners_[id];
      if (partner == kNone || own[id] == theirs[partner] ||
          run_.DetailsOf(id).summary.hash == reference_.DetailsOf(partner).summary.hash)
        continue;
      const CallId call = run_.CallOf(id);
      const auto is_judged_output = [&](CaptureId other) {
        return partners_[other] != kNone && run_.SideOf(other) == Side::kOutput &&
               IsFloating(run_.FieldOf(other).type);
      };
      if (std::ranges::none_of(run_.CapturesOf(call), is_judged_output)) continue;
      partners_[id] = kNone;
      EnterLoneField(false, id, reference_.CallOf(partner), call);
      EnterLoneField(true, partner, call, call);
    }
  }

  void EnterFoundFields() {
    std::array has_partner = {std::vector<bool>(run_.captures().size()),
                              std::vector<bool>(reference_.captures().size())};
    for (CaptureId id = 0; id < partners_.size(); ++id) {
      if (partners_[id] != kNone) has_partner[0][id] = has_partner[1][partners_[id]] = true;
    }
    const std::array covered = {FindCoveredFields(run_, has_partner[0]),
                                FindCoveredFields(reference_, has_partner[1])};
    std::array notices = {Notice{Notice::Kind::kCovered, {"run"}, 0},
                          Notice{Notice::Kind::kCovered, {"reference"}, 0}};
    for (const Gap& gap : lone_) {
      const Trace& trace = TraceOf(gap.in_reference);
      const FieldInfo& field = trace.FieldOf(gap.capture);
      if (!covered[gap.in_reference][gap.capture]) {
        if (result_.options.common_only) ledger_.LeaveOutField(gap.in_reference, gap.capture);
        if (!result_.options.common_only) ledger_.Add(gap);
        continue;
      }
      ledger_.CoverField(gap.in_reference, gap.capture);
      if (trace.SideOf(gap.capture) == Side::kInput || field.found->is_private) continue;
      Notice& notice = notices[gap.in_reference];
      ++notice.count;
      if (std::count(notice.names.begin() + 1, notice.names.end(), field.name) == 0)
        notice.names.push_back(field.name);
    }
    for (const Notice& notice : notices) {
      if (notice.count > 0) result_.notices.push_back(notice);
    }
  }

  void AddUnpaired(Fate fate, Gap gap) {
    gap.kind = fate == Fate::kAmbiguous ? Gap::Kind::kAmbiguousCall : Gap::Kind::kUnalignedCall;
    if (fate == Fate::kMissing) gap.kind = Gap::Kind::kMissingCall;
    // Once the run's calls cannot be told apart, the reference's would say the same again.
    if (gap.in_reference && run_is_ambiguous_ && fate != Fate::kMissing) return;
    run_is_ambiguous_ = run_is_ambiguous_ || (!gap.in_reference && fate != Fate::kMissing);
    ledger_.Add(std::move(gap));
  }

  void PairFields(CallId in_reference, CallId in_run) {
    const std::vector<CaptureId> candidates = reference_.CapturesOf(in_reference);
    const std::vector<CaptureId> captures = run_.CapturesOf(in_run);
    const auto is_wanted = [&](CaptureId id) { return filter_.KeepsField(run_.FieldOf(id).name); };
    const auto is_output = [&](CaptureId id) { return run_.SideOf(id) == Side::kOutput; };
    // The inputs of a wanted output stay, since they say whether it inherits its error.
    const bool needs_inputs =
        std::ranges::any_of(captures, [&](CaptureId id) { return is_output(id) && is_wanted(id); });
    std::vector<bool> is_taken(candidates.size());
    size_t next = 0;
    for (const CaptureId capture : captures) {
      const auto position = [&](CaptureId id) {
        return static_cast<size_t>(std::ranges::lower_bound(candidates, id) - candidates.begin());
      };
      const auto fits = [&](CaptureId id) {
        return reference_.SideOf(id) == run_.SideOf(capture) &&
               reference_.FieldOf(id).name == run_.FieldOf(capture).name &&
               AreOfOneKind(reference_.FieldOf(id), run_.FieldOf(capture)) &&
               !is_taken[position(id)];
      };
      while (next < candidates.size() && is_taken[next]) ++next;
      // Usually both have their fields in one order.
      const std::vector<CaptureId> namesakes =
          next < candidates.size() && fits(candidates[next])
              ? std::vector{candidates[next]}
              : reference_.CapturesLike(in_reference, run_.FieldOf(capture).name);
      const auto found = std::ranges::find_if(namesakes, fits);
      if (found == namesakes.end()) {
        EnterLoneField(false, capture, in_reference, in_run);
        continue;
      }
      if (is_wanted(capture) || (needs_inputs && !is_output(capture))) partners_[capture] = *found;
      if (!is_wanted(capture)) {
        ledger_.LeaveOutField(false, capture);
        ledger_.LeaveOutField(true, *found);
      }
      is_taken[position(*found)] = true;
    }
    for (; next < candidates.size(); ++next) {
      if (!is_taken[next]) EnterLoneField(true, candidates[next], in_run, in_run);
    }
  }

  void EnterLoneField(bool in_reference, CaptureId capture, CallId other_call, CallId position) {
    const Trace& trace = TraceOf(in_reference);
    const Trace& other = TraceOf(!in_reference);
    const FieldInfo& field = trace.FieldOf(capture);
    const CallId call = trace.CallOf(capture);
    const Process& process =
        other_call == kNone ? other.processes.front() : other.ProcessOf(other_call);
    const CallStatus status =
        other_call == kNone ? CallStatus::kEnded : other.calls()[other_call].status;
    const Gap gap{.kind = Gap::Kind::kMissingField,
                  .in_reference = in_reference,
                  .call = call,
                  .capture = capture,
                  .position = position};
    if (!filter_.KeepsField(field.name) || field.terms.optional ||
        (other.ignores && other.ignores(trace.PathOf(call), &field.name))) {
      ledger_.LeaveOutField(in_reference, capture);
    } else if (!process.filter.KeepsField(field.name) ||
               (status == CallStatus::kOpen && process.ending == Ending::kStopped)) {
      if (MayLack(!in_reference, position)) ledger_.LeaveOutField(in_reference, capture);
    } else if (status != CallStatus::kEnded) {
      return;  // That call is the gap.
    } else if (are_wrapped_ && field.found) {
      lone_.push_back(gap);
    } else if (result_.options.common_only) {
      ledger_.LeaveOutField(in_reference, capture);
      const Side side = trace.SideOf(capture);
      Notice& notice =
          uncommon_.try_emplace(side, Notice{Notice::Kind::kUncommonFields, {SideName(side)}, 0})
              .first->second;
      ++notice.count;
      if (notice.names.size() <= kMostNames &&
          std::count(notice.names.begin() + 1, notice.names.end(), field.name) == 0)
        notice.names.push_back(field.name);
    } else {
      ledger_.Add(gap);
    }
  }

  static constexpr size_t kMostNames = 5;
  DiffResult& result_;
  Ledger& ledger_;
  const Trace& run_;
  const Trace& reference_;
  Filter filter_;
  CallPairing pairing_;
  std::array<bool, 2> halted_;
  std::vector<CaptureId> partners_;
  bool are_wrapped_;
  std::vector<Gap> lone_;  // Found fields, until it is known what is computed from them.
  std::map<Side, Notice> uncommon_;
  bool run_is_ambiguous_ = false;
};

}  // namespace

std::vector<CaptureId> FindPartners(DiffResult& result, Ledger& ledger) {
  return Matchmaker(result, ledger).Run();
}

}  // namespace stagescope
