#pragma once

#include <map>
#include <memory>
#include <vector>

#include "compare/bad_cells.hpp"
#include "compare/logits.hpp"
#include "diff/options.hpp"
#include "ledger/notice.hpp"
#include "locate/guilty_statement.hpp"
#include "verdict/causes.hpp"
#include "verdict/ruling.hpp"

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
  float excess = 0;                    // Its RMS error over that of the jittered runs.
  bool has_noise : 1 = false;          // It differs, and twins of either kind have it.
  bool escaped_isolation : 1 = false;  // An input that holds the values which were to be replaced.
  bool is_first_sight : 1 = false;     // Its two arrays differ, and had not been judged before.
  bool from_equal_inputs : 1 = false;
  bool halo_differs : 1 = false;
  bool wanted : 1 = true;  // False for an input that is compared only to explain the outputs.
};

// A place where an error enters.
struct Finding {
  uint32_t result = 0;
  Sources sources;
  CaptureId writer = kNone;      // Of an input: the run's output that last wrote it.
  uint32_t halo_input = kNone;   // An input of the call whose halo differed.
  uint32_t halo_writer = kNone;  // The result that last wrote that input, or this one.
  bool error_follows_halo : 1 = false;
  BadCells cells;  // Empty if there were no values to look at.
  BadCells halo_cells;
  std::vector<Cause> causes;
  Notices remarks;  // Of a joined field: on ranks, their boundaries and halos.
};

// A stage's worst output. The figures are means over its cells, as shares of their mean size.
struct DepthRow {
  uint32_t result = 0;
  double error = 0;
  std::optional<double> noise;
  std::optional<double> accumulated;  // Of an isolated run: its error without isolation.
};

struct LogitRow {
  std::string name;
  LogitAgreement agreement;
};

// It refers to the two traces, which must outlive it.
struct DiffResult : Account {
  const Trace* reference = nullptr;
  const Trace* run = nullptr;
  // What those two and `options.noise` point to, where a trace was joined, mapped or otherwise
  // adapted.
  std::vector<std::shared_ptr<const Trace>> derived;
  DiffOptions options;
  std::vector<FieldResult> results;  // In the run's order of capture.
  std::vector<Finding> findings;
  Notices notices;
  std::optional<GuiltyStatement> statement;  // Of the first finding, under --locate.
  std::vector<DepthRow> depth;               // These two only under `depth`.
  std::vector<LogitRow> logits;
  // These four are by result.
  std::map<uint32_t, BadCells> inherited_cells;  // Under `all`.
  std::map<uint32_t, decltype(Criterion::listed)> listed_cells;
  std::map<uint32_t, size_t> finding_of;
  std::map<uint32_t, Comparison> comparisons;  // Those that would be slow to make again.

  [[nodiscard]] FieldPair PairOf(uint32_t result) const {
    return {reference, run, results[result].reference, results[result].run};
  }
  [[nodiscard]] Precision PrecisionOf(const FieldPair& pair) const {
    const Precision own = pair.precision();
    return own.epsilon == 0 ? own : Coarser(own, PrecisionNamed(options.precision));
  }
  [[nodiscard]] Comparison ComparisonOf(uint32_t result) const {
    Progress unused;
    const auto kept = comparisons.find(result);
    return kept != comparisons.end() ? kept->second
                                     : Compare(PairOf(result), options.tolerance, unused);
  }
  [[nodiscard]] Criterion CriterionOf(uint32_t result) const {
    const Ruling& ruling = results[result].ruling;
    const auto listed = listed_cells.find(result);
    return {PairOf(result).ToleranceOr(options.tolerance), ruling.limit * ruling.bad_share,
            ruling.bad_of_cell, listed == listed_cells.end() ? nullptr : listed->second};
  }
};

}  // namespace stagescope
