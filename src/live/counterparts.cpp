#include "live/counterparts.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "analysis/joined_fields.hpp"
#include "analysis/owned_array.hpp"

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
  const auto id = static_cast<CaptureId>(reference_.captures.size());
  std::string key;
  AppendFrame(key, field);
  const auto [known, is_new] = fields_.try_emplace(field.terms.IsPlain() ? key : std::to_string(id),
                                                   reference_.fields.size());
  if (is_new) reference_.fields.push_back(std::move(field));
  capture.field = known->second;
  capture.locator = kAdded + id;
  capture.has_summary = false;
  store_->added[capture.locator] = std::move(view);
  reference_.captures.push_back(capture);
  reference_.captures[id].summary = SummaryOf(reference_, id);
  reference_.captures[id].has_summary = true;
  return id;
}

CaptureId Counterparts::WithAxesOf(CaptureId id, const FieldInfo& run) {
  const FieldInfo& field = reference_.FieldOf(id);
  matcher_.Observe(field, run);
  const Permutation axes = matcher_.Match(field, run);
  if (axes.empty() || !reference_.captures[id].has_values) return id;
  return Add(reference_.captures[id], Permuted(field, axes),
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
  const CallId call = joined.captures[whole].call;
  const auto stage = static_cast<uint32_t>(
      std::ranges::find(reference_.stages, joined.PathOf(call)) - reference_.stages.begin());
  if (stage == reference_.stages.size()) reference_.stages.push_back(joined.PathOf(call));
  const Capture added{
      .call = reference_.AddCall({.stage = stage, .number = joined.calls[call].number}, {}),
      .side = run.captures[capture].side};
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
  if (store_->added.erase(reference_.captures[id].locator) > 0)
    reference_.captures[id].has_values = false;
}

}  // namespace stagescope
