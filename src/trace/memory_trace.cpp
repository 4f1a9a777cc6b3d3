#include "trace/memory_trace.hpp"

#include <utility>
#include "trace/owned_array.hpp"

namespace stagescope {
namespace {

std::shared_ptr<const ArrayReader> CopyOf(const std::byte* data, const FieldInfo& field) {
  const auto copy = std::make_shared<OwnedArray>(field.bytes());
  const size_t size = SizeOf(field.type);
  CopyStrided({data, field.shape, field.strides, size}, copy->data(),
              DenseStrides(field.shape, field.order, static_cast<int64_t>(size)));
  return copy;
}

}  // namespace

class MemoryTrace::Store : public ArrayStore {
 public:
  struct Held {
    std::shared_ptr<const ArrayReader> reader;
    const std::byte* borrowed = nullptr;
  };
  std::unordered_map<uint64_t, Held> arrays;
  std::deque<CaptureDetails> details;

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override {
    return details[capture.locator];
  }

  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& /*trace*/,
                                                        const Capture& capture) const override {
    return arrays.at(capture.locator).reader;
  }
  std::string Verify(const Trace& /*trace*/, Progress& /*progress*/) const override {
    return "it is in memory";
  }
};

MemoryTrace::MemoryTrace(Origin origin) : store_(std::make_shared<Store>()) {
  trace_.processes.push_back({.origin = std::move(origin)});
  trace_.processes.front().filter = Filter(FilterTextOf(trace_.processes.front().origin.options));
  trace_.store = store_;
}

CallId MemoryTrace::AddCall(const std::string& path, Call call, std::vector<MetaItem> meta) {
  call.stage = trace_.AddStage(path);
  return trace_.AddCall(call, {.meta = std::move(meta)});
}

CaptureId MemoryTrace::AddCapture(Capture capture, FieldInfo field, const std::byte* data,
                                  CaptureDetails details) {
  const auto id = static_cast<CaptureId>(trace_.captures().size());
  const size_t size = SizeOf(field.type);
  const bool readable_in_place =
      IsDense(field.shape, field.strides, field.order, static_cast<int64_t>(size)) &&
      reinterpret_cast<uintptr_t>(data) % SizeOf(ComponentType(field.type)) == 0;
  store_->arrays[id] =
      readable_in_place ? Store::Held{MemoryReader(data), data} : Store::Held{CopyOf(data, field)};
  const auto [known, is_new] = fields_.try_emplace(Framed(field), trace_.fields().size());
  if (is_new) trace_.AddField(std::move(field));
  capture.field = known->second;
  capture.locator = id;
  capture.has_values = true;
  if (!capture.has_summary) details.summary.hash = {id, 0};
  store_->details.push_back(details);
  return trace_.AddCapture(capture);
}

void MemoryTrace::Retain(CaptureId capture, std::shared_ptr<const ArrayReader> same) {
  Store::Held& held = store_->arrays.at(capture);
  if (held.borrowed != nullptr)
    held = {same ? std::move(same) : CopyOf(held.borrowed, trace_.FieldOf(capture))};
}

void MemoryTrace::Release(CaptureId capture) {
  store_->arrays.erase(capture);
  trace_.EditCapture(capture).has_values = false;
}

}  // namespace stagescope
