#include "diff/seams.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/text.hpp"
#include "match/call_groups.hpp"
#include "match/joined_fields.hpp"

namespace stagescope {
namespace {

struct SeamSurvey {
  std::set<uint32_t> pieces;
  int64_t depth = 0;  // Of the bad cell that is farthest from where its patch meets another.
  const JoinedFields::Tile* tile = nullptr;

  void Merge(const SeamSurvey& other) {
    pieces.insert(other.pieces.begin(), other.pieces.end());
    depth = std::max(depth, other.depth);
  }
};

int64_t DepthIn(const Box& box, const Index& cell, const Shape& whole) {
  int64_t depth = std::numeric_limits<int64_t>::max();
  for (size_t axis = 0; axis < cell.size(); ++axis) {
    const int64_t end = box.start[axis] + box.shape[axis];
    // The ends of an axis that is split may be neighbours too, as on a torus.
    if (box.shape[axis] < whole[axis])
      depth = std::min({depth, cell[axis] - box.start[axis], end - 1 - cell[axis]});
  }
  return depth;
}

SeamSurvey SurveySeams(const ArrayPair& arrays, const Criterion& criterion,
                       const JoinedFields::Tiling& tiling, const Shape& whole) {
  const Precision precision = arrays.format.precision();
  const auto visit = [&](SeamSurvey& survey, const CellBatch<1>& batch) {
    Index cell;
    for (size_t i = 0; i < batch.cells[0].size(); ++i) {
      if (!criterion.Fails(batch.cells[0][i], precision)) continue;
      cell = Unravel(batch.first + i, arrays.shape(), batch.order);
      for (size_t axis = 0; axis < cell.size(); ++axis) cell[axis] += arrays.origin[axis];
      if (survey.tile == nullptr || !survey.tile->patch.global.Holds(cell)) {
        survey.tile = &*std::ranges::find_if(
            tiling, [&](const auto& tile) { return tile.patch.global.Holds(cell); });
        survey.pieces.insert(survey.tile->piece);
      }
      survey.depth = std::max(survey.depth, DepthIn(survey.tile->patch.global, cell, whole));
    }
  };
  return ScanCells<SeamSurvey, 1>({&arrays}, Region::kInterior, {}, visit);
}

// Corners are left out, since many programs never exchange them.
uint64_t StaleHaloCells(const Trace& run, CaptureId joined, CaptureId piece) {
  const Trace& source = run.joined->source();
  const FieldInfo& field = source.FieldOf(piece);
  if (field.halo.empty() || field.placement.blocking || PatchesOf(field).empty()) return 0;
  const Box interior = PatchesOf(field).front().local;
  const Box reach = PatchesOf(field, true).front().local;
  const size_t size = SizeOf(field.type);
  uint64_t stale = 0;
  std::array<Buffer, 2> buffers;
  for (size_t face = 0; face < 2 * field.shape.size(); ++face) {
    const size_t axis = face / 2;
    const int64_t end = interior.start[axis] + interior.shape[axis];
    Box box = interior;
    box.start[axis] = face % 2 == 0 ? reach.start[axis] : end;
    box.shape[axis] =
        (face % 2 == 0 ? interior.start[axis] : reach.start[axis] + reach.shape[axis]) -
        box.start[axis];
    const uint64_t bytes = CellCount(box.shape) * size;
    std::byte* held = buffers[0].Reserve(bytes);
    std::byte* owned = buffers[1].Reserve(bytes);
    ArrayView::Of(source, piece).Within(box).CopyTo(held, field.order);
    ArrayView::Of(run, joined)
        .Within({GlobalIndex(field, box.start), box.shape})
        .CopyTo(owned, field.order);
    for (uint64_t at = 0; at < bytes; at += size)
      stale += std::memcmp(held + at, owned + at, size) != 0;
  }
  return stale;
}

// Of the inputs of the call that made `piece`.
void ExplainHalos(const FieldPair& pair, CaptureId piece, Finding& finding) {
  const Trace& run = *pair.run_trace;
  const Trace& source = run.joined->source();
  for (const CaptureId input : run.CapturesBeside(pair.run)) {
    if (run.SideOf(input) != Side::kInput || run.joined->TilingOf(run.captures()[input]) == nullptr)
      continue;
    for (const CaptureId own : run.joined->PiecesOf(run.captures()[input])) {
      const uint64_t stale =
          source.CallOf(own) == source.CallOf(piece) ? StaleHaloCells(run, input, own) : 0;
      if (stale == 0) continue;
      finding.remarks.push_back({Notice::Kind::kStaleHalo, {run.FieldOf(input).name}, stale});
    }
  }
}

int64_t ReachOf(const Trace& source, CallId call) {
  int64_t reach = 1;
  for (const CaptureId id : source.CapturesOf(call)) {
    for (const auto& [lower, upper] : source.FieldOf(id).halo)
      reach = std::max({reach, lower, upper});
  }
  return reach;
}

}  // namespace

void ExplainSeams(const FieldPair& pair, const Criterion& criterion, Finding& finding) {
  const JoinedFields& joined = *pair.run_trace->joined;
  const JoinedFields::Tiling* tiling = joined.TilingOf(pair.run_capture());
  if (tiling == nullptr || tiling->size() < 2 || finding.cells.count == 0) return;
  const Trace& source = joined.source();
  const auto [piece, local] = joined.Locate(pair.run_capture(), finding.cells.worst.front().index);
  const CallId call = source.CallOf(piece);
  const FieldInfo& field = source.FieldOf(piece);
  const std::string own = OwnIndexText(field, local);
  finding.remarks.push_back({Notice::Kind::kWorstPiece,
                             {field.name + (own.empty() ? IndexText(local) : own)},
                             1,
                             &source,
                             call});
  const SeamSurvey survey =
      SurveySeams(ArrayPair::Of(pair), criterion, *tiling, pair.run_field().shape);
  std::set<uint32_t> ranks;
  for (const uint32_t each : survey.pieces)
    ranks.insert(source.RankOf(source.CallOf(joined.PiecesOf(pair.run_capture())[each])));
  const bool at_seams =
      survey.depth < ReachOf(source, call) && 2 * finding.cells.count <= pair.run_field().cells();
  const bool has_ranks = source.has_several_ranks();
  if (at_seams && pair.run_capture().side == Side::kOutput) ExplainHalos(pair, piece, finding);
  if (has_ranks) finding.remarks.push_back({Notice::Kind::kOnRanks, {RanksText(ranks)}});
  // One cell may be on a boundary by chance.
  if (at_seams && (finding.cells.count > 1 || finding.remarks.size() > (has_ranks ? 2U : 1U))) {
    std::erase_if(finding.causes, [](const Cause& cause) { return cause.word == "boundary"; });
    finding.causes.push_back(
        {"boundary", std::string("only at the boundaries of ") + (has_ranks ? "ranks" : "blocks")});
  }
}

}  // namespace stagescope
