#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "diff/noise_runs.hpp"
#include "diff/reference_scales.hpp"
#include "diff/result.hpp"
#include "lineage/lineage.hpp"

namespace stagescope {

// Stands for the ruling on a result, whose arrays then need no second look.
Witness WitnessOf(const DiffResult& diff, uint32_t result, const Comparison& comparison);

// Follows errors through a run: it gives each field's ruling what is known of that field's sources,
// and so tells where an error enters from where it is inherited.
class Judge {
 public:
  // It adds to the results and the findings of `result`, whose traces and options must be set. The
  // run may grow between two captures.
  explicit Judge(DiffResult& result);

  // Every capture of the run goes to one of these two, in order.
  const FieldResult& Take(const FieldPair& pair, const Comparison& comparison, bool wanted = true);
  void Skip(CaptureId run);

 private:
  // Sources, with the results where their faults began.
  struct Ancestry {
    Sources sources;
    uint32_t bad_origin = kNone;
    uint32_t unjudged_origin = kNone;

    void Merge(const Ancestry& other);
  };
  struct CallState {
    Ancestry ancestry;
    Sources outputs;
    std::vector<Operand> inputs;
    std::vector<std::pair<uint32_t, CaptureId>> halo_inputs;  // Results, and their writers.
  };

  // Isolation replaces no input, so a bad one may reach whatever unmarked code makes from it: until
  // a call around its own has ended, and has had its outputs replaced.
  struct LooseError {
    uint32_t origin = kNone;
    CallId call = kNone;
    CallId mended_by = kNone;
  };

  void EnterCapture(CaptureId run);
  [[nodiscard]] Ancestry AncestryOf(uint32_t result) const;
  [[nodiscard]] Ancestry Surroundings() const;
  [[nodiscard]] Ancestry InputAncestry(const FieldPair& pair, CaptureId writer) const;
  [[nodiscard]] Ancestry OutputAncestry(const FieldPair& pair) const;
  [[nodiscard]] bool IsAroundLooseError(CallId call) const;
  [[nodiscard]] uint32_t ResultOf(CaptureId run) const;
  uint32_t& ResultWithContentsOf(const FieldPair& pair);
  [[nodiscard]] uint32_t FindTwin(const FieldPair& pair, const Comparison& comparison);
  [[nodiscard]] uint32_t FindCopySource(const FieldPair& pair, const Comparison& comparison,
                                        const Ruling& ruling) const;
  [[nodiscard]] std::span<const Operand> InputsFor(CaptureId output,
                                                   std::vector<Operand>& room) const;
  void RuleOn(const FieldPair& pair, const Comparison& comparison, const Sources& sources,
              FieldResult& result);
  [[nodiscard]] bool IsUnreduced(uint32_t origin, const FieldPair& heir) const;
  [[nodiscard]] uint32_t FindEarlierHalo(const FieldPair& output) const;
  [[nodiscard]] uint32_t EarlierOriginOfHalo(const Finding& finding) const;
  void AddFinding(uint32_t result, const Comparison& comparison, const Sources& sources,
                  CaptureId writer);
  [[nodiscard]] std::vector<Cause> Diagnose(const Finding& finding,
                                            const Comparison& comparison) const;
  void TraceToHalo(Finding& finding, const CallState& state);
  void PassOn(uint32_t result, const Comparison& comparison, CaptureId writer);

  // The same for the captures of one stage, side and name.
  [[nodiscard]] uint64_t KeyOf(CaptureId run) const {
    return (uint64_t{run_.calls()[run_.CallOf(run)].stage} << 33U) |
           (uint64_t{lineage_.NameOf(run)} << 1U) | static_cast<uint64_t>(run_.SideOf(run));
  }
  [[nodiscard]] FieldPair PairOf(const FieldResult& result) const {
    return {&reference_, &run_, result.reference, result.run};
  }

  DiffResult& diff_;
  std::vector<FieldResult>& results_;
  const Trace& reference_;
  const Trace& run_;
  const DiffOptions& options_;
  bool history_hidden_;
  bool isolated_;   // A replaced output went on with the reference's values.
  bool unordered_;  // No field comes from one of another name.
  NoiseRuns noise_;
  mutable ReferenceScales scales_;
  Lineage lineage_;
  uint32_t rank_ = 0;
  std::vector<uint32_t> result_of_capture_;
  std::unordered_map<CallId, CallState> calls_;
  RecentByHash seen_;                     // The results of unequal contents.
  std::vector<uint32_t> latest_by_name_;  // By the number that the lineage gives it.
  std::unordered_map<uint64_t, uint32_t> latest_outputs_;  // By KeyOf.
  std::unordered_map<uint64_t, Trend> trends_;             // Likewise.
  Ancestry everything_so_far_;
  LooseError loose_;
  std::map<uint32_t, uint32_t> first_heirs_;
};

}  // namespace stagescope
