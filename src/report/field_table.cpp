#include "report/field_table.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace stagescope {

FieldKey KeyOf(const DiffResult& diff, uint32_t result) {
  const FieldPair pair = diff.PairOf(result);
  return {diff.run->calls()[pair.run_capture().call].stage, pair.run_capture().side,
          pair.run_field().name};
}

std::vector<FieldRow> TabulateFields(const DiffResult& diff) {
  std::map<FieldKey, size_t> known;
  std::vector<FieldRow> rows;
  const auto badness = [&](uint32_t id) {
    const FieldResult& field = diff.results[id];
    return std::pair(field.ruling.standing, field.error);
  };
  for (uint32_t id = 0; id < diff.results.size(); ++id) {
    if (!diff.results[id].wanted) continue;
    const auto [entry, is_new] = known.try_emplace(KeyOf(diff, id), rows.size());
    if (is_new) rows.push_back({.worst = id});
    FieldRow& row = rows[entry->second];
    ++row.calls;
    if (IsBad(diff.results[id].ruling.standing)) ++row.failing_calls;
    if (badness(id) > badness(row.worst)) row.worst = id;
  }
  return rows;
}

const BadCells* LocatedCells(const DiffResult& diff, uint32_t result) {
  if (const auto inherited = diff.inherited_cells.find(result);
      inherited != diff.inherited_cells.end()) {
    return &inherited->second;
  }
  const auto finding = diff.finding_of.find(result);
  return finding == diff.finding_of.end() ? nullptr : &diff.findings[finding->second].cells;
}

std::vector<StageResolution> ResolutionByStage(const DiffResult& diff) {
  std::vector<StageResolution> stages;
  const bool is_measured =
      std::ranges::any_of(diff.results, [](const FieldResult& field) { return field.has_noise; });
  std::vector<size_t> positions(diff.run->stages().size(), kNone);
  for (uint32_t id = 0; id < diff.results.size(); ++id) {
    const Ruling& ruling = diff.results[id].ruling;
    const FieldPair pair = diff.PairOf(id);
    if (!diff.results[id].wanted || ruling.standing > Standing::kEquivalent ||
        pair.ToleranceOr(diff.options.tolerance)) {
      continue;
    }
    const uint32_t stage = diff.run->calls()[pair.run_capture().call].stage;
    if (positions[stage] == kNone) {
      positions[stage] = stages.size();
      stages.push_back({stage, 0});
    }
    // The limit of an input that an earlier stage wrote is that stage's.
    const bool is_its_own =
        pair.run_capture().side == Side::kOutput || diff.results[id].is_first_sight;
    double& share = stages[positions[stage]].share;
    // Where noise was measured, equal values have hidden nothing, and have no limit of their own.
    if (is_its_own && ruling.scale > 0 && (!is_measured || diff.results[id].error > 0))
      share = std::max(share, ruling.limit / ruling.scale);
  }
  return stages;
}

std::vector<Digits> DigitsByField(const DiffResult& diff) {
  std::map<FieldKey, Digits> fewest;
  for (uint32_t id = 0; id < diff.results.size(); ++id) {
    const FieldResult& field = diff.results[id];
    const FieldPair pair = diff.PairOf(id);
    if (!field.wanted || field.error == 0 || field.ruling.standing != Standing::kEquivalent ||
        field.ruling.scale == 0 || pair.run_capture().side != Side::kOutput ||
        diff.PrecisionOf(pair).epsilon <= Traits(pair.reference_field().type).epsilon) {
      continue;
    }
    const Digits own{
        id,
        std::max(std::log10(field.ruling.scale / field.error / field.ruling.steady_share), 0.0)};
    Digits& known = fewest.try_emplace(KeyOf(diff, id), own).first->second;
    if (own.digits < known.digits) known = own;
  }
  std::vector<Digits> list;
  list.reserve(fewest.size());
  for (const auto& [key, digits] : fewest) list.push_back(digits);
  std::ranges::stable_sort(list, {}, &Digits::digits);
  return list;
}

double Margin(const DiffResult& diff, uint32_t result) {
  const FieldResult& field = diff.results[result];
  const bool has_limit =
      field.ruling.limit > 0 && !diff.PairOf(result).ToleranceOr(diff.options.tolerance);
  return has_limit ? field.error / field.ruling.limit : 0;
}

std::vector<uint32_t> RunnersUp(const DiffResult& diff) {
  constexpr double kNear = 0.1;
  constexpr size_t kMostListed = 3;
  std::map<FieldKey, uint32_t> nearest;
  for (uint32_t id = 0; !diff.findings.empty() && id < diff.findings.front().result; ++id) {
    const FieldResult& field = diff.results[id];
    if (!field.wanted || field.ruling.standing != Standing::kEquivalent ||
        Margin(diff, id) < kNear || diff.PairOf(id).run_capture().side != Side::kOutput) {
      continue;
    }
    uint32_t& best = nearest.try_emplace(KeyOf(diff, id), id).first->second;
    if (Margin(diff, id) > Margin(diff, best)) best = id;
  }
  std::vector<uint32_t> results;
  results.reserve(nearest.size());
  for (const auto& [key, id] : nearest) results.push_back(id);
  std::ranges::stable_sort(results, std::greater(), [&](uint32_t id) { return Margin(diff, id); });
  results.resize(std::min(results.size(), kMostListed));
  return results;
}

}  // namespace stagescope
