#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/gaps.hpp"
#include "analysis/judge.hpp"
#include "analysis/mapping.hpp"

namespace stagescope {

enum class Verdict : uint8_t { kIdentical, kEquivalent, kIncomplete, kSuspect, kWrong };

std::string_view VerdictName(Verdict verdict);
inline bool Passes(Verdict verdict) { return verdict <= Verdict::kEquivalent; }

// None if none of the three is given. Throws Error for one that is negative or not finite.
std::optional<Tolerance> MakeTolerance(std::optional<double> rtol, std::optional<double> atol,
                                       std::optional<double> ulp);

// Several processes that compare the same two traces, and share out the fields.
struct Team {
  size_t member = 0;
  size_t size = 1;
  // Every member calls it once. Member 0 gets the bytes of all; in the others it does not return.
  std::function<std::string(const std::string& own)> gather;
};

struct DiffOptions {
  std::optional<Tolerance> tolerance;
  FilterText filter;
  bool common_only = false;   // Calls and fields that one side lacks are not gaps.
  bool locate_all = false;    // Find the bad cells of the fields that inherit an error, too.
  bool halos = false;         // Halos are compared as any other cells are.
  bool inputs_equal = false;  // Though none may be recorded, as when two arrays are asserted close.
  std::vector<const Trace*> noise;
  Mapping mapping;
  Team team;
};

// It refers to the two traces, which must outlive it.
struct DiffResult {
  const Trace* reference = nullptr;
  const Trace* run = nullptr;
  // What those two point to, where a trace was joined, mapped or otherwise adapted.
  std::vector<std::shared_ptr<const Trace>> derived;
  DiffOptions options;
  Verdict verdict = Verdict::kIncomplete;
  std::vector<FieldResult> results;  // In the run's order of capture.
  std::vector<Finding> findings;
  std::vector<Gap> gaps;
  std::vector<std::string> notes;
  std::vector<std::pair<const Trace*, CaptureId>> uncommon;  // What `common_only` left out.
  std::map<uint32_t, BadCells> inherited_cells;              // By result, under `locate_all`.
  std::map<uint32_t, size_t> finding_of;                     // By result.

  std::vector<Comparison> comparisons;
  std::vector<uint32_t> comparison_of;  // By result; kNone where the hashes were equal.

  [[nodiscard]] FieldPair PairOf(uint32_t result) const {
    return {reference, run, results[result].reference, results[result].run};
  }
  [[nodiscard]] Comparison ComparisonOf(uint32_t result) const;
  // Orders the findings and sets the verdict, once the results and the gaps are in.
  void Conclude();
};

// Throws Error if an array cannot be read, or if there is nothing to compare.
DiffResult Diff(const Trace& reference, const Trace& run, const DiffOptions& options,
                Progress& progress);

}  // namespace stagescope
