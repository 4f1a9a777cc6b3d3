#include "trace/memory_trace.hpp"

#include <utility>

namespace stagescope {
namespace {

class Copy : public ArrayReader {
 public:
  Copy(const StridedArray& from, Order order)
      : data_(buffer_.Reserve(CellCount(from.shape) * from.element_size)) {
    CopyStrided(from, data_,
                DenseStrides(from.shape, order, static_cast<int64_t>(from.element_size)));
  }
  const std::byte* Read(uint64_t offset, size_t /*size*/, Buffer& /*scratch*/) const override {
    return data_ + offset;
  }

 private:
  Buffer buffer_;
  std::byte* data_;
};

}  // namespace

class MemoryTrace::Store : public ArrayStore {
 public:
  struct Held {
    std::shared_ptr<const ArrayReader> reader;
    const std::byte* borrowed = nullptr;
  };
  std::unordered_map<uint64_t, Held> arrays;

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
  const auto [stage, is_new] = stages_.try_emplace(path, trace_.stages.size());
  if (is_new) trace_.stages.push_back(path);
  call.stage = stage->second;
  return trace_.AddCall(call, meta);
}

CaptureId MemoryTrace::AddCapture(Capture capture, FieldInfo field, const std::byte* data) {
  const auto id = static_cast<CaptureId>(trace_.captures.size());
  const size_t size = SizeOf(field.type);
  const bool readable_in_place =
      IsDense(field.shape, field.strides, field.order, static_cast<int64_t>(size)) &&
      reinterpret_cast<uintptr_t>(data) % SizeOf(ComponentType(field.type)) == 0;
  store_->arrays[id] =
      readable_in_place ? Store::Held{MemoryReader(data), data}
                        : Store::Held{std::make_shared<Copy>(
                              StridedArray{data, field.shape, field.strides, size}, field.order)};
  std::string key;
  AppendFrame(key, field);
  const auto [known, is_new] = fields_.try_emplace(std::move(key), trace_.fields.size());
  if (is_new) trace_.fields.push_back(std::move(field));
  capture.field = known->second;
  capture.locator = id;
  capture.has_values = true;
  if (!capture.has_summary) capture.summary.hash = {id, 0};
  trace_.captures.push_back(capture);
  return id;
}

void MemoryTrace::Retain(CaptureId capture) {
  Store::Held& held = store_->arrays.at(capture);
  if (held.borrowed == nullptr) return;
  const FieldInfo& field = trace_.FieldOf(capture);
  held = {std::make_shared<Copy>(
      StridedArray{held.borrowed, field.shape, field.strides, SizeOf(field.type)}, field.order)};
}

void MemoryTrace::Release(CaptureId capture) {
  store_->arrays.erase(capture);
  trace_.captures[capture].has_values = false;
}

}  // namespace stagescope
