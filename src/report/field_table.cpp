#include "report/field_table.hpp"

#include <algorithm>
#include <map>

namespace stagescope {

std::vector<FieldRow> TabulateFields(const DiffResult& diff) {
  std::map<std::tuple<uint32_t, Side, std::string_view>, size_t> known;
  std::vector<FieldRow> rows;
  const auto badness = [&](uint32_t id) {
    const FieldResult& field = diff.results[id];
    return std::pair(field.ruling.standing, field.error);
  };
  for (uint32_t id = 0; id < diff.results.size(); ++id) {
    if (!diff.results[id].wanted) continue;
    const FieldPair pair = diff.PairOf(id);
    const Capture& capture = pair.run_capture();
    const auto [entry, is_new] = known.try_emplace(
        {diff.run->calls[capture.call].stage, capture.side, pair.run_field().name}, rows.size());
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

double Resolution(const DiffResult& diff) {
  double resolution = 0;
  for (const FieldResult& field : diff.results) {
    const Ruling& ruling = field.ruling;
    if (field.wanted && ruling.standing == Standing::kEquivalent && field.error > 0 &&
        ruling.scale > 0) {
      resolution = std::max(resolution, ruling.limit / ruling.scale);
    }
  }
  return resolution;
}

}  // namespace stagescope
