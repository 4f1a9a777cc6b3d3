#include "analysis/diff.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/comparisons.hpp"
#include "analysis/diff_notes.hpp"
#include "analysis/joined_fields.hpp"
#include "analysis/reconcile.hpp"
#include "analysis/seams.hpp"
#include "base/error.hpp"
#include "base/float_environment.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

std::vector<std::string> Joined(std::vector<std::string> first,
                                const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// With those of the fields that could not be read or joined, which a filter may leave out.
std::vector<std::string> AllNames(const Trace& trace) {
  std::vector<std::string> names = (trace.joined ? trace.joined->source() : trace).FieldNames();
  for (const Skipped& skipped : trace.skipped) names.push_back(skipped.name);
  return names;
}

class Differ {
 public:
  Differ(const Trace& reference, const Trace& run, const DiffOptions& options, Progress& progress)
      : reference_(reference),
        run_(run),
        filter_(options.filter),
        progress_(progress),
        pairing_(PairCalls(reference, run, filter_)),
        gaps_(reference, run),
        result_{.reference = &reference, .run = &run, .options = options},
        partner_(run.captures.size(), kNone) {}

  DiffResult Run() {
    const auto misses = filter_.Misses(Joined(reference_.stages, run_.stages),
                                       Joined(AllNames(reference_), AllNames(run_)));
    if (!misses.empty()) throw Error(misses.front().message);
    gaps_.AddRecordingFaults(pairing_);
    gaps_.AddUnreadParts(filter_);
    gaps_.AddUnpairedCalls(pairing_, result_.options.common_only);
    for (CallId call = 0; call < run_.calls.size(); ++call) {
      if (pairing_.run.partner[call] != kNone) PairFields(pairing_.run.partner[call], call);
    }
    CompareAll();
    JudgeAll();
    result_.gaps = gaps_.Take();
    result_.Conclude();
    RequireSomethingCompared(result_);
    result_.notes = NotesOn(result_, pairing_);
    return std::move(result_);
  }

 private:
  void PairFields(CallId in_reference, CallId in_run) {
    const auto candidates = reference_.CapturesOf(in_reference);
    taken_.assign(candidates.size(), false);
    size_t next = 0;
    for (const CaptureId capture : run_.CapturesOf(in_run)) {
      while (next < taken_.size() && taken_[next]) ++next;
      for (size_t i = next; i < candidates.size() && partner_[capture] == kNone; ++i) {
        if (!taken_[i] && reference_.captures[candidates[i]].side == run_.captures[capture].side &&
            reference_.FieldOf(candidates[i]).name == run_.FieldOf(capture).name) {
          taken_[i] = true;
          partner_[capture] = candidates[i];
        }
      }
      if (partner_[capture] == kNone) NoteMissingField(false, capture, in_reference, in_run);
    }
    for (size_t i = 0; i < candidates.size(); ++i) {
      if (!taken_[i]) NoteMissingField(true, candidates[i], in_run, in_run);
    }
    const bool failed_in_reference = reference_.calls[in_reference].status == CallStatus::kFailed;
    if (failed_in_reference != (run_.calls[in_run].status == CallStatus::kFailed)) {
      gaps_.Add({.kind = Gap::Kind::kFailedCall,
                 .in_reference = failed_in_reference,
                 .call = failed_in_reference ? in_reference : in_run,
                 .position = in_run});
    }
    if (filter_.DropsFields()) DropUnwantedFields(in_run);
  }

  // The inputs of a wanted output stay, since they say whether it inherits its error.
  void DropUnwantedFields(CallId call) {
    const auto captures = run_.CapturesOf(call);
    const bool has_wanted_output = std::ranges::any_of(captures, [&](CaptureId id) {
      return run_.captures[id].side == Side::kOutput && IsWanted(id);
    });
    for (const CaptureId id : captures) {
      const bool is_context = has_wanted_output && run_.captures[id].side == Side::kInput;
      if (!IsWanted(id) && !is_context) partner_[id] = kNone;
    }
  }

  [[nodiscard]] bool IsWanted(CaptureId run) const {
    return filter_.KeepsField(run_.FieldOf(run).name);
  }

  void NoteMissingField(bool in_reference, CaptureId capture, CallId other_call, CallId position) {
    const Trace& trace = in_reference ? reference_ : run_;
    const Trace& other = in_reference ? run_ : reference_;
    const std::string& name = trace.FieldOf(capture).name;
    const Process& process = other.ProcessOf(other_call);
    const CallStatus status = other.calls[other_call].status;
    // A call that failed or was cut off is a gap of its own.
    const bool explained = (status == CallStatus::kOpen && process.ending != Ending::kFinished) ||
                           (status == CallStatus::kFailed &&
                            trace.calls[trace.captures[capture].call].status != status);
    if (explained || !filter_.KeepsField(name) || !process.filter.KeepsField(name) ||
        trace.FieldOf(capture).terms.optional ||
        (other.ignores && other.ignores(trace.PathOf(trace.captures[capture].call), &name))) {
      return;
    }
    if (result_.options.common_only) {
      result_.uncommon.emplace_back(&trace, capture);
      return;
    }
    gaps_.Add({.kind = Gap::Kind::kMissingField,
               .in_reference = in_reference,
               .call = trace.captures[capture].call,
               .capture = capture,
               .position = position});
  }

  [[nodiscard]] FieldPair PairOf(CaptureId run) const {
    return {&reference_, &run_, partner_[run], run};
  }

  // An input is usually an earlier output, so each distinct pair of arrays is compared once.
  void CompareAll() {
    std::vector<CaptureId> jobs;
    job_of_.assign(partner_.size(), kNone);
    for (CaptureId id = 0; id < partner_.size(); ++id) {
      if (partner_[id] == kNone || PairOf(id).SameHash()) continue;
      job_of_[id] = FindOrAddJob(id, jobs);
    }
    std::vector<FieldPair> pairs;
    pairs.reserve(jobs.size());
    for (const CaptureId id : jobs) pairs.push_back(PairOf(id));
    result_.comparisons = CompareEach(pairs, result_.options, progress_);
  }

  uint32_t FindOrAddJob(CaptureId id, std::vector<CaptureId>& jobs) {
    const FieldPair pair = PairOf(id);
    const std::array hashes = {pair.reference_capture().summary.hash,
                               pair.run_capture().summary.hash};
    const auto [entry, is_new] =
        job_by_contents_.try_emplace(HashBytes(hashes.data(), sizeof hashes));
    const auto alike = [](const FieldInfo& a, const FieldInfo& b) {
      return a.type == b.type && a.shape == b.shape && a.order == b.order && a.halo == b.halo &&
             a.fill == b.fill && (&a == &b || (a.terms.IsPlain() && b.terms.IsPlain()));
    };
    if (is_new || !alike(PairOf(jobs[entry->second]).reference_field(), pair.reference_field()) ||
        !alike(PairOf(jobs[entry->second]).run_field(), pair.run_field())) {
      entry->second = static_cast<uint32_t>(jobs.size());
      jobs.push_back(id);
    }
    return entry->second;
  }

  [[nodiscard]] Comparison ComparisonOf(CaptureId id) const {
    if (job_of_[id] != kNone) return result_.comparisons[job_of_[id]];
    return Compare(PairOf(id), std::nullopt, progress_);
  }

  [[nodiscard]] Judge::Settings JudgeSettings(NoiseRuns* noise) const {
    Judge::Settings settings{.tolerance = result_.options.tolerance,
                             .history_hidden = filter_.DropsAny() ||
                                               run_.processes.front().filter.DropsAny() ||
                                               reference_.processes.front().filter.DropsAny()};
    settings.isolated = run_.RecordedWith("isolate");
    settings.unordered =
        reference_.structure != Structure::kStages || run_.structure != Structure::kStages;
    settings.judges_halos = result_.options.halos;
    settings.inputs_equal = result_.options.inputs_equal;
    settings.noise = noise;
    if (result_.comparisons.empty()) return settings;
    for (CaptureId id = 0; id < partner_.size(); ++id) {
      if (partner_[id] == kNone) continue;
      double& scale = settings.scales[{reference_.PathOf(PairOf(id).reference_capture().call),
                                       PairOf(id).reference_field().name}];
      scale = std::max(scale, ComparisonOf(id).interior.reference_scale);
    }
    return settings;
  }

  void JudgeAll() {
    NoiseRuns noise(reference_, run_, result_.options.noise);
    Judge judge(reference_, run_, JudgeSettings(result_.options.noise.empty() ? nullptr : &noise));
    for (CaptureId id = 0; id < partner_.size(); ++id) {
      if (partner_[id] == kNone) {
        judge.Skip(id);
        continue;
      }
      const auto number = static_cast<uint32_t>(judge.results.size());
      const FieldResult& field = judge.Take(PairOf(id), ComparisonOf(id), IsWanted(id));
      result_.comparison_of.push_back(job_of_[id]);
      if (!IsWanted(id)) continue;
      const Standing standing = field.ruling.standing;
      if (standing == Standing::kUnjudged) {
        gaps_.Add({.kind = Gap::Kind::kUnjudgedField,
                   .call = run_.captures[id].call,
                   .capture = id,
                   .result = number,
                   .position = run_.captures[id].call});
      }
      if (standing == Standing::kInherited && result_.options.locate_all &&
          PairOf(id).HasValues() && PairOf(id).ShapesAgree()) {
        result_.inherited_cells[number] =
            FindBadCells(ArrayPair::Of(PairOf(id)), Region::kInterior, judge.CriterionOf(field));
      }
    }
    for (Finding& finding : judge.findings) {
      const FieldResult& field = judge.results[finding.result];
      if (run_.joined) ExplainSeams(judge.PairOf(field), judge.CriterionOf(field), finding);
    }
    result_.results = std::move(judge.results);
    result_.findings = std::move(judge.findings);
  }

  const Trace& reference_;
  const Trace& run_;
  Filter filter_;
  Progress& progress_;
  CallPairing pairing_;
  GapList gaps_;
  DiffResult result_;
  std::vector<CaptureId> partner_;  // By the run's capture, as is job_of_.
  std::vector<uint32_t> job_of_;
  std::unordered_map<Hash, uint32_t, HashHasher> job_by_contents_;
  std::vector<bool> taken_;
};

}  // namespace

std::string_view VerdictName(Verdict verdict) {
  constexpr std::array<std::string_view, 5> kNames = {"identical", "equivalent", "incomplete",
                                                      "suspect", "wrong"};
  return kNames[static_cast<size_t>(verdict)];
}

std::optional<Tolerance> MakeTolerance(std::optional<double> rtol, std::optional<double> atol,
                                       std::optional<double> ulp) {
  if (!rtol && !atol && !ulp) return std::nullopt;
  for (const auto& [name, value] : {std::pair{"rtol", rtol}, {"atol", atol}, {"ulp", ulp}}) {
    if (value && (*value < 0 || !std::isfinite(*value))) {
      throw Error(std::string(name) + " is " + ShortestText(*value) +
                  "; it takes a finite number, 0 or more");
    }
  }
  return Tolerance{rtol.value_or(0), atol.value_or(0), ulp.value_or(0)};
}

void DiffResult::Conclude() {
  // Ranks have no common clock, so their findings interleave by how far each rank had come.
  std::map<uint32_t, CaptureId> first_of_rank;
  for (auto id = static_cast<CaptureId>(run->captures.size()); id-- > 0 && !findings.empty();) {
    first_of_rank[run->RankOf(run->captures[id].call)] = id;
  }
  std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
    const CaptureId id = results[finding.result].run;
    return id - first_of_rank[run->RankOf(run->captures[id].call)];
  });
  for (size_t i = 0; i < findings.size(); ++i) {
    finding_of[findings[i].result] = i;
  }
  verdict = gaps.empty() ? Verdict::kIdentical : Verdict::kIncomplete;
  for (const FieldResult& field : results) {
    if (!field.wanted) continue;
    const auto [standing, reason, scale, limit] = field.ruling;
    // An exact fact proves that something is wrong, wherever the error came in.
    const bool exact = reason == Reason::kShape || reason == Reason::kNonFinite ||
                       reason == Reason::kFill || reason == Reason::kTolerance;
    if (standing == Standing::kEquivalent) verdict = std::max(verdict, Verdict::kEquivalent);
    if (IsBad(standing)) verdict = std::max(verdict, Verdict::kSuspect);
    if (standing == Standing::kWrong || (IsBad(standing) && exact)) verdict = Verdict::kWrong;
  }
}

Comparison DiffResult::ComparisonOf(uint32_t result) const {
  if (comparison_of[result] != kNone) return comparisons[comparison_of[result]];
  Progress unused;
  return Compare(PairOf(result), std::nullopt, unused);
}

DiffResult Diff(const Trace& reference, const Trace& run, const DiffOptions& options,
                Progress& progress) {
  const DefaultFloatEnvironment environment;
  const Reconciled traces = Reconcile(reference, run, options);
  DiffOptions reconciled = options;
  std::ranges::transform(traces.noise, reconciled.noise.begin(),
                         [](const auto& twin) { return twin.get(); });
  DiffResult result = Differ(*traces.reference, *traces.run, reconciled, progress).Run();
  result.options = options;
  result.derived = {traces.reference, traces.run};
  result.notes.insert(result.notes.end(), traces.notes.begin(), traces.notes.end());
  return result;
}

}  // namespace stagescope
