#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analysis/bad_cells.hpp"
#include "analysis/causes.hpp"
#include "analysis/lineage.hpp"
#include "analysis/ruling.hpp"

namespace stagescope {

// The outcome for one field of one call.
struct FieldResult {
  CaptureId reference = kNone;
  CaptureId run = kNone;
  Ruling ruling;
  double error = 0;
  uint32_t origin = kNone;  // If it is bad or unjudged: the result where that began.
  // If its halo differs: the first output whose differing halo it may have been computed from.
  uint32_t earlier_halo = kNone;
  float excess = 0;  // Its RMS error over that of the noise runs; negative if they did not move it.
  bool has_spread = false;
  bool escaped_isolation = false;  // An input that holds the values which were to be replaced.
  bool is_first_sight = false;     // Its two arrays differ, and had not been judged before.
  bool from_equal_inputs = false;
  bool halo_differs = false;
  bool wanted = true;  // False for an input that is compared only to explain the outputs.
};

// A place where an error enters.
struct Finding {
  uint32_t result = 0;
  Sources sources;
  CaptureId writer = kNone;      // Of an input: the run's output that last wrote it.
  uint32_t halo_input = kNone;   // An input of the call whose halo differed.
  uint32_t halo_writer = kNone;  // The result that last wrote that input, or this one.
  bool error_follows_halo = false;
  BadCells cells;  // Empty if there were no values to look at.
  BadCells halo_cells;
  std::vector<Cause> causes;
  std::vector<std::string> remarks;  // Of a joined field: on ranks, their boundaries and halos.
};

// Follows errors through a run: it gives each field's ruling what is known of that field's sources,
// and so tells where an error enters from where it is inherited.
class Judge {
 public:
  struct Settings {
    std::optional<Tolerance> tolerance;
    bool history_hidden = false;
    bool isolated = false;  // A replaced output went on with the reference's values.
    bool judges_halos = false;
    bool inputs_equal = false;
    bool unordered = false;  // No field comes from one of another name.
    NoiseRuns* noise = nullptr;
    // The reference's largest scale for each stage and field.
    std::map<std::pair<std::string_view, std::string_view>, double> scales;
  };

  Judge(const Trace& reference, const Trace& run, Settings settings)
      : reference_(reference), run_(run), settings_(std::move(settings)), lineage_(run) {}

  // Every capture of the run goes to one of these two, in order.
  const FieldResult& Take(const FieldPair& pair, const Comparison& comparison, bool wanted = true);
  void Skip(CaptureId run);

  [[nodiscard]] FieldPair PairOf(const FieldResult& result) const {
    return {&reference_, &run_, result.reference, result.run};
  }
  [[nodiscard]] Criterion CriterionOf(const FieldResult& result) const {
    return {PairOf(result).ToleranceOr(settings_.tolerance), result.ruling.limit};
  }

  std::vector<FieldResult> results;
  std::vector<Finding> findings;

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
  [[nodiscard]] uint32_t FindTwin(const FieldPair& pair, const Comparison& comparison) const;
  [[nodiscard]] uint32_t FindCopySource(const FieldPair& pair, const Comparison& comparison,
                                        const Ruling& ruling) const;
  [[nodiscard]] Ruling RuleOn(const FieldPair& pair, const Comparison& comparison,
                              const Sources& sources, const std::optional<Spread>& spread) const;
  [[nodiscard]] uint32_t FindEarlierHalo(const FieldPair& output) const;
  [[nodiscard]] uint32_t EarlierOriginOfHalo(const Finding& finding) const;
  void AddFinding(uint32_t result, const Sources& sources, CaptureId writer);
  [[nodiscard]] std::vector<Cause> Diagnose(const Finding& finding) const;
  void TraceToHalo(Finding& finding, const CallState& state);
  void PassOn(uint32_t result, const Comparison& comparison, CaptureId writer);

  const Trace& reference_;
  const Trace& run_;
  Settings settings_;
  Lineage lineage_;
  uint32_t rank_ = 0;
  std::vector<uint32_t> result_of_capture_;
  std::unordered_map<CallId, CallState> calls_;
  std::map<std::pair<Hash, Hash>, uint32_t> seen_;  // The results of unequal contents.
  std::map<std::string_view, uint32_t> latest_by_name_;
  std::map<std::pair<uint32_t, std::string_view>, uint32_t> latest_outputs_;  // By stage and name.
  Ancestry everything_so_far_;
  LooseError loose_;
  std::map<uint32_t, uint32_t> first_heirs_;
};

}  // namespace stagescope
