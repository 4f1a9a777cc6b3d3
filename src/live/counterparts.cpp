#include "live/counterparts.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "match/joined_fields.hpp"
#include "trace/owned_array.hpp"

namespace stagescope {
namespace {

constexpr uint64_t kAdded = uint64_t{1} << 63U;

void CopyAs(const ArrayView& view, const FieldInfo& field, std::byte* out) {
  if (view.type == field.type) {
    view.CopyTo(out, field.order);
    return;
  }
  view.Stream(field.order, [&](std::span<const std::byte> bytes) {
    for (size_t at = 0; at < bytes.size(); at += SizeOf(view.type), out += SizeOf(field.type)) {
      std::memcpy(out,
                  Value::Load(view.type, &bytes[at]).As(field.type).value_or(Value{}).bytes.data(),
                  SizeOf(field.type));
    }
  });
}

}  // namespace

class Counterparts::Store : public ArrayStore {
 public:
  std::shared_ptr<const ArrayStore> own;
  std::unordered_map<uint64_t, ArrayView> added;
  std::deque<Summary> summaries;

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override {
    return capture.locator >= kAdded ? CaptureDetails{summaries[capture.locator - kAdded]}
                                     : own->Describe(capture);
  }

  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                        const Capture& capture) const override {
    return View(trace, capture).reader;
  }
  [[nodiscard]] ArrayView View(const Trace& trace, const Capture& capture) const override {
    return capture.locator >= kAdded ? added.at(capture.locator) : own->View(trace, capture);
  }
  std::string Verify(const Trace& trace, Progress& progress) const override {
    return own->Verify(trace, progress);
  }
};

Counterparts::Counterparts(Trace& reference)
    : reference_(reference), store_(std::make_shared<Store>()), matcher_(reference.pads_shapes) {
  store_->own = std::exchange(reference.store, store_);
}

CaptureId Counterparts::Add(Capture capture, FieldInfo field, ArrayView view) {
  capture.locator = kAdded + store_->summaries.size();
  capture.has_summary = true;
  store_->summaries.push_back(SummaryOf(view, field));
  store_->added[capture.locator] = std::move(view);
  const auto [known, is_new] =
      fields_.try_emplace(field.terms.IsPlain() ? Framed(field) : std::to_string(capture.locator));
  if (is_new) known->second = reference_.AddField(std::move(field));
  capture.field = known->second;
  return reference_.AddCapture(capture);
}

CaptureId Counterparts::WithAxesOf(CaptureId id, const FieldInfo& run) {
  const FieldInfo& field = reference_.FieldOf(id);
  matcher_.Observe(field, run);
  const Permutation axes = matcher_.Match(field, run);
  if (axes.empty() || !reference_.captures()[id].has_values) return id;
  FieldInfo permuted = Permuted(field, axes);
  permuted.terms.permuted = axes;
  return Add(reference_.captures()[id], std::move(permuted),
             ArrayView::Of(reference_, id).Permuted(axes));
}

CaptureId Counterparts::PartOf(const Trace& joined, CaptureId whole, const Trace& run,
                               CaptureId capture) {
  const FieldInfo& own = run.FieldOf(capture);
  const FieldInfo wanted = GlobalField(own);
  FieldInfo global = joined.FieldOf(whole);
  ArrayView values = ArrayView::Of(joined, whole);
  matcher_.Observe(global, wanted);
  if (const Permutation axes = matcher_.Match(global, wanted); !axes.empty()) {
    global = Permuted(global, axes);
    values = values.Permuted(axes);
  }
  const CallId call = joined.CallOf(whole);
  const uint32_t stage = reference_.AddStage(joined.PathOf(call));
  const Capture added{
      .call = reference_.AddCall({.stage = stage, .number = joined.calls()[call].number}, {}),
      .side = run.SideOf(capture)};
  if (global.shape != wanted.shape) return Add(added, global, values);

  FieldInfo field = own;
  field.type = global.type;
  field.fill = global.fill;
  field.terms.tolerance = global.terms.tolerance;
  field.strides.clear();
  const auto cells = std::make_shared<OwnedArray>(field.bytes());
  CopyAs(ArrayView::Of(run, capture), field, cells->data());
  const Shape strides =
      DenseStrides(field.shape, field.order, static_cast<int64_t>(SizeOf(field.type)));
  for (const Patch& patch : PatchesOf(own)) {
    values.Within(patch.global)
        .CopyTo(cells->data() + Offset(patch.local.start, strides),
                OnGlobalAxes(own.placement, strides));
  }
  return Add(added, field,
             {cells, field.type, field.shape, DenseStrides(field.shape, field.order)});
}

void Counterparts::Release(CaptureId id) {
  if (store_->added.erase(reference_.captures()[id].locator) > 0)
    reference_.EditCapture(id).has_values = false;
}

}  // namespace stagescope
