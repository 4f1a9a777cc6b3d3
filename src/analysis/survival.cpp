#include "analysis/survival.hpp"

#include <algorithm>

namespace stagescope {
namespace {

// Beyond this many arrays of one name, the oldest are no longer looked at, and so survive.
constexpr size_t kMostOfOneName = 64;

// Slices of one array, where separate allocations would have a gap between them.
bool AreSideBySide(const Footprint& first, const Footprint& second) {
  if (!first.known() || !second.known()) return false;
  const uint64_t length = first.end - first.start;
  return length > first.field->bytes() || first.end == second.start || second.end == first.start;
}

bool SameMeta(std::span<const MetaItem> first, std::span<const MetaItem> second) {
  return std::ranges::equal(first, second, {}, &MetaItem::value, &MetaItem::value);
}

}  // namespace

void Survival::End(TaintId taint, CaptureId by) {
  taints_[taint].is_last = false;
  taints_[taint].ended_by = by;
}

void Survival::Begin(TaintId taint) {
  const CaptureId capture = taints_[taint].capture;
  taints_[taint].is_state = IsUpdatedAgain(capture);
  by_name_.resize(std::max<size_t>(by_name_.size(), graph_.NameOf(capture) + 1));
  std::vector<TaintId>& named = by_name_[graph_.NameOf(capture)];
  if (named.size() == kMostOfOneName) named.erase(named.begin());
  named.push_back(taint);
}

bool Survival::IsUpdatedAgain(CaptureId output) const {
  const Capture& capture = trace_.captures[output];
  return capture.side == Side::kOutput && trace_.calls[capture.call].number > 0 &&
         std::ranges::any_of(trace_.CapturesOf(capture.call), [&](CaptureId other) {
           return trace_.captures[other].side == Side::kInput &&
                  graph_.NameOf(other) == graph_.NameOf(output);
         });
}

void Survival::Read(CaptureId capture, std::span<const TaintedSource> sources, bool is_tainted) {
  const Capture& details = trace_.captures[capture];
  const FieldInfo& field = trace_.FieldOf(capture);
  for (const TaintedSource& source : sources) {
    Taint& taint = taints_[source.taint];
    const bool same_size = field.cells() == trace_.FieldOf(source.capture).cells();
    const bool same_name = graph_.NameOf(capture) == graph_.NameOf(source.capture);
    bool ends = false;
    if (IsExact(source.relation)) {
      // A parent returns it, or a call with nothing to show for it saves it or dies on it.
      if (details.side == Side::kOutput || !graph_.Has(details.call, Side::kOutput)) {
        taint.is_last = true;
        taint.ended_by = capture;
      }
    } else if (source.relation == Relation::kView) {
      taint.cells_viewed += CellsOf(graph_.SummaryOf(capture), taint.family).count;
      ends = Footprint::Of(trace_, capture).Covers(Footprint::Of(trace_, source.capture)) ||
             (!taint.is_state &&
              taint.cells_viewed >= CellsOf(graph_.SummaryOf(source.capture), taint.family).count);
    } else if (source.relation == Relation::kChanged) {
      ends = same_size &&
             (details.address == trace_.captures[source.capture].address ||
              PartOf(trace_, details.call) == PartOf(trace_, trace_.captures[source.capture].call));
    } else if (IsFloating(field.type)) {
      // An integer result, such as an argmax, hides a NaN without removing it.
      const bool computed = source.relation == Relation::kComputed;
      const bool returned = taint.is_last && taint.ended_by != kNone &&
                            trace_.captures[taint.ended_by].call == details.call;
      ends = (computed && same_name && same_size) ||
             (!taint.is_state && !returned && (computed || same_size || is_tainted));
      if (computed && same_size) taint.removed = !is_tainted;
    }
    if (ends) End(source.taint, capture);
  }
}

bool Survival::Replaces(CaptureId later, CaptureId earlier) const {
  const CallId call = trace_.captures[later].call;
  const CallId earlier_call = trace_.captures[earlier].call;
  if (PartOf(trace_, call) != PartOf(trace_, earlier_call)) return false;
  const Footprint now = Footprint::Of(trace_, later);
  const Footprint before = Footprint::Of(trace_, earlier);
  if (now.Covers(before)) return true;
  if (now.field->shape != before.field->shape || AreSideBySide(now, before)) return false;
  // Another buffer: the same variable one step later, or one that is set without being read.
  if (trace_.calls[call].stage == trace_.calls[earlier_call].stage) {
    return trace_.captures[later].side == trace_.captures[earlier].side &&
           !SameMeta(trace_.InheritedMeta(call), trace_.InheritedMeta(earlier_call));
  }
  return trace_.captures[later].side == Side::kOutput && !graph_.Has(call, Side::kInput);
}

void Survival::Replace(CaptureId capture, std::span<const TaintId> own) {
  if (graph_.NameOf(capture) >= by_name_.size()) return;
  std::erase_if(by_name_[graph_.NameOf(capture)], [&](TaintId taint) {
    if (std::ranges::find(own, taint) != own.end()) return false;
    if (!Replaces(capture, taints_[taint].capture)) return false;
    if (taints_[taint].is_last) End(taint, capture);
    return true;
  });
}

}  // namespace stagescope
