#include "lineage/lineage.hpp"

#include <algorithm>
#include <utility>

#include "base/meta_roles.hpp"
#include "base/reserve.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

// Unrelated arrays are often all zeros or all ones, so such bytes do not mean a copy.
bool IsCommonplace(const Summary& summary, const FieldInfo& field) {
  if (summary.min_bits != summary.max_bits) return false;
  if (summary.OrdinaryCells(field) != field.cells()) return false;
  return field.cells() != 1 || summary.min_bits == 0;
}

// Each block of a stage has an array of that name.
bool IsAnotherPart(const Trace& trace, CallId call, CallId other) {
  return trace.calls()[call].stage == trace.calls()[other].stage &&
         AreOtherParts(trace.InheritedMeta(call), trace.InheritedMeta(other));
}

bool ShareAnExtreme(const Summary& first, const Summary& second) {
  return (first.min_bits == second.min_bits && first.min_bits != 0) ||
         (first.max_bits == second.max_bits && first.max_bits != 0);
}

// Whether the summaries allow the cells of `part` to be among those of `whole`.
bool FitsWithin(const Trace& trace, CaptureId part, CaptureId whole) {
  const Summary inner = trace.DetailsOf(part).summary;
  const Summary outer = trace.DetailsOf(whole).summary;
  const FieldInfo& field = trace.FieldOf(part);
  for (size_t kind = 0; kind < kSpecialKinds; ++kind) {
    if (inner.special[kind].count > 0 && outer.special[kind].count == 0) return false;
  }
  return inner.OrdinaryCells(field) == 0 || outer.fill_cells > 0 ||
         (inner.Min(field.type).Real() >= outer.Min(field.type).Real() &&
          inner.Max(field.type).Real() <= outer.Max(field.type).Real());
}

// Whether one of a few cells that the two have at one address holds the same value in both. None if
// that cannot be told.
std::optional<bool> SamplesAgree(const Trace& trace, const BufferMap::Entry& smaller,
                                 const BufferMap::Entry& larger) {
  if (!trace.captures()[smaller.capture].has_values ||
      !trace.captures()[larger.capture].has_values) {
    return std::nullopt;
  }
  const FieldInfo& field = *smaller.footprint.field;
  std::optional<bool> agree;
  for (const double position : {0.53, 0.29, 0.0, 0.99}) {
    const Index index =
        Unravel(static_cast<uint64_t>(position * static_cast<double>(field.cells())), field.shape,
                Order::kRowMajor);
    const auto other = larger.footprint.IndexAt(
        smaller.footprint.address + static_cast<uint64_t>(Offset(index, field.strides)));
    if (!other) continue;
    const Value value = ArrayView::Of(trace, smaller.capture).At(index);
    const bool equal = value == ArrayView::Of(trace, larger.capture).At(*other);
    if (equal && value.Real() == 0) continue;  // Zeros are everywhere.
    if (equal) return true;
    agree = false;
  }
  return agree;
}

}  // namespace

Lineage::Lineage(const Trace& trace) : trace_(trace) {
  ReserveLarge(links_, trace.captures().size());
  ReserveLarge(starts_, trace.captures().size());
  ReserveLarge(writers_, trace.captures().size());
}

CaptureId Lineage::Add(CaptureId capture) {
  const Capture& details = trace_.captures()[capture];
  NumberNames();
  if (const uint32_t rank = trace_.RankOf(details.call); rank != rank_) {
    rank_ = rank;
    buffers_.Clear();
    by_hash_ = {};
    std::ranges::fill(by_name_, kNone);
  }
  const Footprint footprint = Footprint::Of(trace_, capture);
  const Hash hash = trace_.DetailsOf(capture).summary.hash;
  CaptureId& equal =
      by_hash_.At(hash, [&](CaptureId id) { return trace_.DetailsOf(id).summary.hash == hash; });
  if (details.side == Side::kInput) {
    LinkInput(capture, footprint, equal);
  } else if (equal != kNone && IsOutput(equal) && IsInside(equal, capture)) {
    LinkExactly(capture, equal);
  }
  starts_.push_back(static_cast<uint32_t>(links_.size()));
  const std::span<const Link> links = LinksOf(capture);
  if (details.side == Side::kOutput) {
    // A parent that only hands on its child's output did not write it.
    const bool hands_on = !links.empty() && links[0].relation == Relation::kSame;
    if (!hands_on) buffers_.Insert(equal = capture, footprint);
    by_name_[NameOf(capture)] = equal;
    writers_.push_back(equal);
    return kNone;
  }
  writers_.push_back(links.empty() ? kNone : writers_[links[0].from]);
  if (equal == kNone) equal = capture;
  const bool accounted_for = links.size() == 1 && (links[0].relation == Relation::kSame ||
                                                   links[0].relation == Relation::kView);
  if (!accounted_for) buffers_.Insert(capture, footprint);
  return writers_.back();
}

void Lineage::NumberNames() {
  while (name_of_field_.size() < trace_.fields().size()) {
    const std::string& name = trace_.fields()[name_of_field_.size()].name;
    name_of_field_.push_back(names_.try_emplace(name, names_.size()).first->second);
    by_name_.resize(names_.size(), kNone);
  }
}

bool Lineage::IsInside(CaptureId inner, CaptureId outer) const {
  CallId around = trace_.calls()[trace_.CallOf(inner)].parent;
  while (around != kNone && around != trace_.CallOf(outer)) {
    around = trace_.calls()[around].parent;
  }
  return around != kNone;
}

void Lineage::LinkExactly(CaptureId capture, CaptureId from) {
  const bool same_buffer = trace_.DetailsOf(capture).address == trace_.DetailsOf(from).address;
  links_.push_back({from, same_buffer ? Relation::kSame : Relation::kCopy});
}

void Lineage::LinkInput(CaptureId input, const Footprint& footprint, CaptureId equal) {
  const Capture& capture = trace_.captures()[input];
  const Summary summary = trace_.DetailsOf(input).summary;
  const auto if_equal = [&](CaptureId other) {
    return other != kNone && trace_.DetailsOf(other).summary.hash == summary.hash ? other : kNone;
  };
  buffers_.Find(footprint, overlapping_);
  const CaptureId named = by_name_[NameOf(input)];
  CaptureId exact = if_equal(overlapping_.empty() ? kNone : overlapping_.front().capture);
  if (if_equal(named) != kNone && (exact == kNone || (!IsOutput(exact) && named > exact))) {
    exact = named;
  }
  // One NaN is like another, so a single cell goes by its buffer first.
  const bool telling = !capture.has_summary || !IsCommonplace(summary, *footprint.field);
  if (exact == kNone && telling && footprint.field->cells() > 1) exact = equal;
  if (exact == kNone && LinkByBuffer(input, footprint)) return;
  if (exact == kNone && equal != kNone && (named == kNone || equal > named) &&
      (telling || NameOf(equal) == NameOf(input))) {
    exact = equal;
  }
  if (exact != kNone) {
    LinkExactly(input, exact);
  } else if (named != kNone && !IsAnotherPart(trace_, capture.call, trace_.CallOf(named))) {
    links_.push_back({named, Relation::kChanged});
  }
}

// An allocator reuses addresses, so a shared buffer needs the same name or values that fit.
bool Lineage::IsSameArray(CaptureId input, const Footprint& footprint,
                          const BufferMap::Entry& earlier) const {
  const FieldInfo& field = *footprint.field;
  const FieldInfo& other = *earlier.footprint.field;
  const CaptureId named = by_name_[NameOf(input)];
  const bool outdated = named != kNone && named > earlier.capture;
  const bool same_name = NameOf(earlier.capture) == NameOf(input);
  if (outdated && !IsOutput(earlier.capture)) return false;
  if (same_name && (!outdated || field.shape != other.shape)) return true;
  if (ComponentType(field.type) != ComponentType(other.type)) return false;

  const BufferMap::Entry own = {input, footprint};
  const bool is_smaller = field.bytes() <= other.bytes();
  const BufferMap::Entry& smaller = is_smaller ? own : earlier;
  const BufferMap::Entry& larger = is_smaller ? earlier : own;
  if (field.type == other.type) {
    if (const auto agree = SamplesAgree(trace_, smaller, larger)) return *agree;
  }
  const bool kindred =
      ShareAnExtreme(trace_.DetailsOf(input).summary, trace_.DetailsOf(earlier.capture).summary);
  if (kindred || field.bytes() == other.bytes()) return kindred;
  return (is_smaller || overlapping_.size() > 1) &&
         (larger.footprint.Spans(smaller.footprint) || overlapping_.size() > 1) &&
         FitsWithin(trace_, smaller.capture, larger.capture);
}

bool Lineage::LinkByBuffer(CaptureId input, const Footprint& footprint) {
  for (const BufferMap::Entry& earlier : overlapping_) {
    if (!IsSameArray(input, footprint, earlier)) continue;
    const bool changed = overlapping_.size() == 1 && footprint.SameLayout(earlier.footprint);
    links_.push_back({earlier.capture, changed ? Relation::kChanged : Relation::kView});
  }
  return links_.size() > starts_.back();
}

}  // namespace stagescope
