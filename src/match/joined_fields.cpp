#include "match/joined_fields.hpp"

#include <algorithm>
#include <set>

namespace stagescope {
namespace {

Box Relative(Box box, const Index& origin) {
  for (size_t axis = 0; axis < origin.size(); ++axis) box.start[axis] -= origin[axis];
  return box;
}

class Assembler : public ArrayReader {
 public:
  Assembler(std::shared_ptr<const Trace> source, std::vector<CaptureId> pieces,
            std::shared_ptr<const JoinedFields::Tiling> tiling, FieldInfo field)
      : source_(std::move(source)),
        pieces_(std::move(pieces)),
        tiling_(std::move(tiling)),
        field_(std::move(field)) {}

  const std::byte* Read(uint64_t offset, size_t size, Buffer& scratch) const override {
    const size_t cell_bytes = SizeOf(field_.type);
    std::byte* const data = scratch.Reserve(size);
    std::byte* out = data;
    for (const Box& box : BoxesOfRange(field_.shape, field_.order, offset / cell_bytes,
                                       (offset + size) / cell_bytes)) {
      Fill(box, out, DenseStrides(box.shape, field_.order, static_cast<int64_t>(cell_bytes)));
      out += CellCount(box.shape) * cell_bytes;
    }
    return data;
  }
  [[nodiscard]] bool wants_large_reads() const override { return true; }

 private:
  // A piece is open only while it is read, since there may be thousands.
  void Fill(const Box& box, std::byte* out, const Shape& strides) const {
    uint32_t open = kNone;
    ArrayView local;
    for (const auto& [patch, piece] : tiling_->Near(box)) {
      if (!patch.global.Meets(box)) continue;
      if (std::exchange(open, piece) != piece) local = ArrayView::Of(*source_, pieces_[piece]);
      const Box common = patch.global.Meet(box);
      PatchView(local, source_->FieldOf(pieces_[piece]), patch)
          .Within(Relative(common, patch.global.start))
          .CopyTo(out + Offset(Relative(common, box.start).start, strides), strides);
    }
  }

  std::shared_ptr<const Trace> source_;
  std::vector<CaptureId> pieces_;
  std::shared_ptr<const JoinedFields::Tiling> tiling_;
  FieldInfo field_;
};

std::optional<Index> CellInTwo(const JoinedFields::Tiling& tiling) {
  for (const JoinedFields::Tile& tile : tiling) {
    for (const JoinedFields::Tile& other : tiling.Near(tile.patch.global)) {
      if (&other > &tile && tile.patch.global.Meets(other.patch.global))
        return tile.patch.global.Meet(other.patch.global).start;
    }
  }
  return std::nullopt;
}

}  // namespace

void JoinedFields::Tiling::Sort() {
  size_t most = 0;
  for (size_t each = 0; !empty() && each < front().patch.global.start.size(); ++each) {
    std::set<int64_t> starts;
    for (const Tile& tile : *this) starts.insert(tile.patch.global.start[each]);
    if (starts.size() > most) std::tie(axis, most) = std::pair(each, starts.size());
  }
  if (most == 0) return;
  std::ranges::stable_sort(*this, {},
                           [&](const Tile& tile) { return tile.patch.global.start[axis]; });
  for (const Tile& tile : *this) longest = std::max(longest, tile.patch.global.shape[axis]);
}

std::span<const JoinedFields::Tile> JoinedFields::Tiling::Near(const Box& box) const {
  if (box.start.empty()) return *this;
  const auto start = [&](const Tile& tile) { return tile.patch.global.start[axis]; };
  return {std::ranges::upper_bound(*this, box.start[axis] - longest, {}, start),
          std::ranges::upper_bound(*this, box.start[axis] + box.shape[axis] - (longest > 0 ? 1 : 0),
                                   {}, start)};
}

ArrayView PatchView(const ArrayView& local, const FieldInfo& field, const Patch& patch) {
  ArrayView view = local.Within(patch.local);
  view.shape = OnGlobalAxes(field.placement, view.shape);
  view.strides = OnGlobalAxes(field.placement, view.strides);
  return view;
}

FieldInfo GlobalField(const FieldInfo& piece) {
  FieldInfo field = piece;
  field.shape = GlobalShape(piece);
  field.axes = OnGlobalAxes(piece.placement, piece.axes);
  field.lower_bounds.assign(piece.from_fortran ? field.shape.size() : 0, 1);
  field.strides.clear();
  field.halo.clear();
  field.placement = {};
  return field;
}

JoinedFields::TilingOrFault JoinedFields::MakeTiling(const std::vector<CaptureId>& pieces) const {
  const FieldInfo& first = source_->FieldOf(pieces.front());
  const Shape shape = GlobalShape(first);
  Tiling tiling;
  uint64_t covered = 0;
  for (uint32_t piece = 0; piece < pieces.size(); ++piece) {
    const FieldInfo& field = source_->FieldOf(pieces[piece]);
    if (field.type != first.type || GlobalShape(field) != shape)
      return "its pieces differ in type or in global shape";
    for (Patch& patch : PatchesOf(field)) {
      covered += CellCount(patch.global.shape);
      tiling.push_back({std::move(patch), piece});
    }
  }
  tiling.Sort();
  if (const auto cell = CellInTwo(tiling)) {
    return "two of its pieces hold the global cell " + IndexText(*cell) +
           "; declare what they share as halo";
  }
  if (covered != CellCount(shape)) {
    return "its pieces cover " + std::to_string(covered) + " of the " +
           std::to_string(CellCount(shape)) + " cells of its global array";
  }
  return std::make_shared<const Tiling>(std::move(tiling));
}

std::variant<uint64_t, std::string> JoinedFields::Join(std::vector<CaptureId> pieces) {
  const auto is_copy = [&](CaptureId a, CaptureId b) {
    return source_->captures()[a].field == source_->captures()[b].field &&
           source_->DetailsOf(a).summary.hash == source_->DetailsOf(b).summary.hash;
  };
  // In an order that threads do not change, and without the copies that several ranks hold.
  std::ranges::stable_sort(pieces, {}, [&](CaptureId id) {
    return std::tie(source_->FieldOf(id).placement.start, source_->captures()[id].field);
  });
  pieces.erase(std::ranges::unique(pieces, is_copy).begin(), pieces.end());
  std::vector<uint32_t> fields;
  fields.reserve(pieces.size());
  for (const CaptureId id : pieces) {
    if (!source_->captures()[id].has_values)
      return "pieces cannot be joined from summaries; record with --level full";
    fields.push_back(source_->captures()[id].field);
  }
  const auto [entry, is_new] = tilings_.try_emplace(std::move(fields));
  if (is_new) entry->second = MakeTiling(pieces);
  if (const auto* fault = std::get_if<std::string>(&entry->second)) return *fault;
  // Equal for two joined fields only if their values are.
  std::vector<uint64_t> words;
  for (const CaptureId id : pieces) {
    const Hash hash = source_->DetailsOf(id).summary.hash;
    const Index& start = source_->FieldOf(id).placement.start;
    words.insert(words.end(), {hash.low, hash.high});
    words.insert(words.end(), start.begin(), start.end());
  }
  arrays_.push_back({std::move(pieces), std::get<0>(entry->second),
                     HashBytes(words.data(), words.size() * sizeof(uint64_t))});
  return arrays_.size() - 1;
}

std::variant<uint64_t, std::string> JoinedFields::Share(const std::vector<CaptureId>& pieces) {
  const auto is_other = [&](CaptureId id) {
    return source_->DetailsOf(id).summary.hash != source_->DetailsOf(pieces[0]).summary.hash;
  };
  if (std::ranges::any_of(pieces, is_other)) {
    return "it differs between ranks or blocks and has no place in a global array; give it one, or "
           "leave it out with --field";
  }
  arrays_.push_back({{pieces[0]}, nullptr});
  return arrays_.size() - 1;
}

CaptureDetails JoinedFields::Describe(const Capture& capture) const {
  const auto& [pieces, tiling, identity] = arrays_[capture.locator];
  return {tiling ? Summary{.hash = identity} : source_->DetailsOf(pieces.front()).summary};
}

std::pair<CaptureId, Index> JoinedFields::Locate(const Capture& capture, const Index& cell) const {
  const auto& [pieces, tiling, identity] = arrays_[capture.locator];
  for (const auto& [patch, piece] :
       tiling ? tiling->Near({cell, Shape(cell.size(), 1)}) : std::span<const Tile>()) {
    if (patch.global.Holds(cell))
      return {pieces[piece], LocalIndex(source_->FieldOf(pieces[piece]), patch, cell)};
  }
  return {pieces.front(), cell};
}

std::shared_ptr<const ArrayReader> JoinedFields::Open(const Trace& trace,
                                                      const Capture& capture) const {
  const auto& [pieces, tiling, identity] = arrays_[capture.locator];
  if (!tiling) return source_->store->Open(*source_, source_->captures()[pieces.front()]);
  return std::make_shared<Assembler>(source_, pieces, tiling, trace.fields()[capture.field]);
}

ArrayView JoinedFields::View(const Trace& trace, const Capture& capture) const {
  const auto& [pieces, tiling, identity] = arrays_[capture.locator];
  if (!tiling || tiling->size() != 1) return ArrayStore::View(trace, capture);
  const CaptureId only = pieces[tiling->front().piece];
  return PatchView(ArrayView::Of(*source_, only), source_->FieldOf(only), tiling->front().patch);
}

}  // namespace stagescope
