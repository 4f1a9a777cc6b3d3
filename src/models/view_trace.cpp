#include "models/view_trace.hpp"

namespace stagescope::models {

class ViewTrace::Store : public ArrayStore {
 public:
  std::vector<std::pair<ArrayView, CaptureDetails>> held;

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override {
    return held[capture.locator].second;
  }
  [[nodiscard]] ArrayView View(const Trace& /*trace*/, const Capture& capture) const override {
    return held[capture.locator].first;
  }
  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                        const Capture& capture) const override {
    return LastingCopy(View(trace, capture)).reader;
  }
  std::string Verify(const Trace& /*trace*/, Progress& /*progress*/) const override {
    return "it is in memory";
  }
};

ViewTrace::ViewTrace(Options options) : store_(std::make_shared<Store>()) {
  trace_.processes.emplace_back().origin.options = std::move(options);
  trace_.store = store_;
}

CallId ViewTrace::AddCall(const Layer& layer, const Site& site, CallId parent, uint64_t first,
                          uint64_t last) {
  trace_.sites.push_back(site);
  return trace_.AddCall({.stage = trace_.AddStage(layer.path),
                         .parent = parent,
                         .site = static_cast<uint32_t>(trace_.sites.size() - 1),
                         .number = layer.number},
                        {.begin_ns = first, .end_ns = last + 1});
}

CaptureId ViewTrace::AddCapture(Capture capture, FieldInfo field, const ArrayView& view,
                                uint64_t time, const Summary* summary) {
  field.type = view.type;
  field.shape = view.shape;
  capture.has_summary = true;
  capture.locator = store_->held.size();
  store_->held.emplace_back(
      view, CaptureDetails{summary != nullptr ? *summary : SummaryOf(view, field), 0, time});
  capture.field = trace_.AddField(std::move(field));
  return trace_.AddCapture(capture);
}

}  // namespace stagescope::models
