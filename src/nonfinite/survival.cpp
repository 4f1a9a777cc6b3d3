#include "nonfinite/survival.hpp"

#include <algorithm>

#include "base/meta_roles.hpp"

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

// In place, or in two buffers that are swapped.
bool Survival::IsUpdatedAgain(CaptureId output) const {
  const Capture& capture = trace_.captures()[output];
  if (capture.side != Side::kOutput || trace_.calls()[capture.call].number == 0) return false;
  return std::ranges::any_of(trace_.CapturesBeside(output), [&](CaptureId input) {
    if (trace_.SideOf(input) != Side::kInput) return false;
    if (graph_.NameOf(input) == graph_.NameOf(output)) return true;
    const CaptureId writer = graph_.WriterOf(input);
    if (writer == kNone || graph_.NameOf(writer) != graph_.NameOf(output)) return false;
    const Call& earlier = trace_.calls()[trace_.CallOf(writer)];
    return earlier.stage == trace_.calls()[capture.call].stage &&
           earlier.site == trace_.calls()[capture.call].site;
  });
}

// Whether the two calls work on the same part, and the later is not earlier in the model's time, as
// the next member of an ensemble is.
bool Survival::Continues(CaptureId later, CaptureId earlier) const {
  const auto now = trace_.InheritedMeta(trace_.CallOf(later));
  const auto before = trace_.InheritedMeta(trace_.CallOf(earlier));
  return !AreOtherParts(before, now) && CompareTimes(before, now) >= 0;
}

bool Survival::UsesUp(CaptureId capture, const TaintedSource& source, bool is_tainted) const {
  const Taint& taint = taints_[source.taint];
  const Capture& details = trace_.captures()[capture];
  const FieldInfo& field = trace_.FieldOf(capture);
  const FieldInfo& read = trace_.FieldOf(source.capture);
  const bool same_size = field.cells() == read.cells();
  const bool computed = source.relation == Relation::kComputed;
  // An integer result, such as an argmax, hides a NaN without removing it.
  if (!IsFloating(field.type)) return false;
  if (computed && same_size &&
      (graph_.NameOf(capture) == graph_.NameOf(source.capture) ||
       graph_.NameOf(capture) == graph_.NameOf(taint.capture))) {
    return true;
  }
  const bool returned =
      taint.is_last && taint.ended_by != kNone && trace_.CallOf(taint.ended_by) == details.call;
  if (taint.is_state || returned) return false;
  if (is_tainted) return true;
  if (!computed) {
    return same_size && (details.side == Side::kInput || graph_.Has(details.call, Side::kInput));
  }
  // A diagnostic, such as a maximum, is far smaller than what it reads and does not take its place.
  return 4 * field.cells() >= read.cells() ||
         (field.shape.size() > 1 &&
          LooksLikePadding(read, graph_.SummaryOf(source.capture), taint.family));
}

void Survival::Read(CaptureId capture, std::span<const TaintedSource> sources, bool is_tainted) {
  const Capture& details = trace_.captures()[capture];
  for (const TaintedSource& source : sources) {
    Taint& taint = taints_[source.taint];
    const bool same_size =
        trace_.FieldOf(capture).cells() == trace_.FieldOf(source.capture).cells();
    bool ends = false;
    if (IsExact(source.relation)) {
      // A parent returns it, or a call with nothing to show for it saves it or dies on it.
      if (details.side == Side::kOutput || !graph_.Has(details.call, Side::kOutput)) {
        taint.is_last = true;
        taint.ended_by = capture;
      }
    } else if (source.relation == Relation::kView) {
      taint.cells_viewed += graph_.CountOf(capture, taint.family);
      ends =
          Footprint::Of(trace_, capture).Covers(Footprint::Of(trace_, source.capture)) ||
          (!taint.is_state && taint.cells_viewed >= graph_.CountOf(source.capture, taint.family));
    } else if (source.relation == Relation::kChanged) {
      ends = same_size && Continues(capture, source.capture);
    } else {
      ends = UsesUp(capture, source, is_tainted);
      if (source.relation == Relation::kComputed && same_size &&
          IsFloating(trace_.FieldOf(capture).type)) {
        taint.removed = !is_tainted;
      }
    }
    if (ends) End(source.taint, capture);
  }
}

Survival::Succession Survival::SuccessionOf(CaptureId later, CaptureId earlier) const {
  const CallId call = trace_.CallOf(later);
  const CallId earlier_call = trace_.CallOf(earlier);
  const auto meta = trace_.InheritedMeta(call);
  const auto earlier_meta = trace_.InheritedMeta(earlier_call);
  if (AreOtherParts(earlier_meta, meta)) return Succession::kUnrelated;
  const int order = CompareTimes(earlier_meta, meta);
  if (order < 0) return Succession::kKeptApart;
  const Footprint now = Footprint::Of(trace_, later);
  const Footprint before = Footprint::Of(trace_, earlier);
  if (now.Covers(before)) return Succession::kReplaces;
  if (now.field->shape != before.field->shape || AreSideBySide(now, before)) {
    return now.field->shape == before.field->shape ? Succession::kBeside : Succession::kUnrelated;
  }
  // Another buffer: the same variable one step later, or one that is set without being read.
  // Gradients last for one backward pass, which has no meta values to say so.
  const Side side = trace_.SideOf(later);
  const bool follows =
      trace_.calls()[call].stage == trace_.calls()[earlier_call].stage
          ? side == trace_.SideOf(earlier) && (order > 0 || now.field->name.ends_with(".grad"))
          : side == Side::kOutput && !graph_.Has(call, Side::kInput);
  return follows ? Succession::kFollows : Succession::kUnrelated;
}

void Survival::Replace(CaptureId capture, std::span<const TaintId> own) {
  if (graph_.NameOf(capture) >= by_name_.size()) return;
  std::erase_if(by_name_[graph_.NameOf(capture)], [&](TaintId id) {
    Taint& taint = taints_[id];
    if (std::ranges::find(own, id) != own.end()) return false;
    if (!taint.is_last) return true;
    const Succession succession = SuccessionOf(capture, taint.capture);
    taint.is_slice = taint.is_slice || succession == Succession::kBeside;
    if (succession == Succession::kReplaces ||
        (succession == Succession::kFollows && !taint.is_slice)) {
      End(id, capture);
    }
    return !taint.is_last || succession == Succession::kKeptApart;
  });
}

}  // namespace stagescope
