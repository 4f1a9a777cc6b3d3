// The members of Judge that follow an error back to a halo.
#include <algorithm>

#include "diff/judge.hpp"
#include "verdict/constants.hpp"

namespace stagescope {
namespace {

// Whether the bad cells of a stencil's output lie against the part of an input's halo that
// differed.
bool Touches(const BadCells& cells, const FieldInfo& output, const BadCells& halo_cells,
             const FieldInfo& input, const Halo& halo) {
  if (cells.count == 0 || output.shape.size() != input.shape.size()) return false;
  int64_t reach = 0;
  for (const HaloWidth& width : halo) reach = std::max({reach, 2 * width.lower, 2 * width.upper});
  if (cells.depth >= reach) return false;
  for (size_t axis = 0; axis < halo.size(); ++axis) {
    const int64_t slack = reach + std::abs(input.shape[axis] - output.shape[axis]);
    if (cells.lowest[axis] < halo_cells.lowest[axis] - slack ||
        cells.highest[axis] > halo_cells.highest[axis] + slack) {
      return false;
    }
  }
  return true;
}

}  // namespace

// An exchange reads the halo that it overwrites, so only those of other names count.
uint32_t Judge::FindEarlierHalo(const FieldPair& output) const {
  const auto state = calls_.find(output.run_capture().call);
  if (state == calls_.end()) return kNone;
  for (const auto& [input, writer] : state->second.halo_inputs) {
    const uint32_t written = ResultOf(writer);
    if (written == kNone || !results_[written].halo_differs ||
        run_.FieldOf(results_[input].run).name == output.run_field().name) {
      continue;
    }
    return std::min(written, results_[written].earlier_halo);
  }
  return kNone;
}

uint32_t Judge::EarlierOriginOfHalo(const Finding& finding) const {
  if (!finding.error_follows_halo) return kNone;
  // One halo may spoil several outputs of the call that reads it.
  if (!diff_.findings.empty() && diff_.findings.back().error_follows_halo &&
      diff_.findings.back().halo_input == finding.halo_input) {
    return diff_.findings.back().result;
  }
  // Isolation has mended the interior of a bad output, and not its halo.
  const uint32_t writer = finding.halo_writer;
  return writer != kNone && results_[writer].halo_differs && IsBad(results_[writer].ruling.standing)
             ? results_[writer].origin
             : kNone;
}

void Judge::TraceToHalo(Finding& finding, const CallState& state) {
  const FieldInfo& output = run_.FieldOf(results_[finding.result].run);
  for (const auto& [input, writer] : state.halo_inputs) {
    if (!PairOf(results_[input]).HasValues()) continue;
    const ArrayPair arrays = ArrayPair::Of(PairOf(results_[input]));
    BadCells cells = FindBadCells(arrays, Region::kHalo, diff_.CriterionOf(input));
    if (cells.count == 0) continue;
    finding.error_follows_halo =
        Touches(finding.cells, output, cells, run_.FieldOf(results_[input].run), arrays.halo);
    finding.halo_input = input;
    finding.halo_writer = ResultOf(writer);
    finding.halo_cells = std::move(cells);
    if (finding.error_follows_halo) return;
  }
}

}  // namespace stagescope
