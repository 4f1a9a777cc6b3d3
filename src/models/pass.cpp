#include "models/pass.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/target.hpp"
#include "models/arena.hpp"

namespace stagescope::models {

namespace {

void RoundToBfloat16(const std::byte* from, size_t cells, std::byte* to) {
  const auto* wide = reinterpret_cast<const uint32_t*>(from);
  auto* narrow = reinterpret_cast<uint16_t*>(to);
#pragma omp simd
  for (size_t i = 0; i < cells; ++i) {
    const bool is_nan = (wide[i] & 0x7FFFFFFFU) > 0x7F800000U;
    const uint32_t rounded = wide[i] + 0x7FFFU + ((wide[i] >> 16U) & 1U);
    narrow[i] = static_cast<uint16_t>((is_nan ? wide[i] | 0x400000U : rounded) >> 16U);
  }
}

void ConvertCells(ElementType source, const std::byte* from, size_t cells, ElementType target,
                  std::byte* to) {
  if (source == ElementType::kFloat32 && target == ElementType::kBfloat16) {
    RunWithWideVectors([&] { RoundToBfloat16(from, cells, to); });
  } else if (IsFloating(target) && IsComplex(source) == IsComplex(target)) {
    const size_t parts = ComponentCount(source);
    std::array<double, 2 * kCellBatch> numbers;
    for (size_t at = 0; at < cells; at += kCellBatch) {
      const size_t count = std::min(kCellBatch, cells - at) * parts;
      ToDoubles(ComponentType(source), from + (at * SizeOf(source)), count, numbers.data());
      FromDoubles(ComponentType(target), numbers.data(), count, to + (at * SizeOf(target)));
    }
  } else {
    for (size_t i = 0; i < cells; ++i) {
      const auto cell = Value::Load(source, from + (i * SizeOf(source))).As(target);
      std::memcpy(to + (i * SizeOf(target)), cell.value_or(Value{}).bytes.data(), SizeOf(target));
    }
  }
}

}  // namespace

ArrayView DenseCopy(const ArrayView& view, ElementType type) {
  // Aligned by hand: the heap seldom reuses what an aligned allocation has freed.
  constexpr size_t kAlignment = 64;
  const size_t bytes = view.cells() * SizeOf(type);
  size_t room = bytes + kAlignment;
  const std::shared_ptr<void> memory(::operator new(room),
                                     [](void* own) { ::operator delete(own); });
  void* start = memory.get();
  auto* data = static_cast<std::byte*>(std::align(kAlignment, bytes, start, room));
  const auto copy = ReaderOf([memory, data](uint64_t offset, size_t /*size*/, Buffer& /*scratch*/) {
    return data + offset;
  });
  if (type == view.type) {
    view.CopyTo(data, Order::kRowMajor);
  } else {
    const bool is_dense = IsDense(view.shape, view.strides, Order::kRowMajor);
    const ArrayView dense = is_dense ? view : LastingCopy(view);
    ConvertCells(view.type, BytesOf(dense), view.cells(), type, data);
  }
  return {copy, type, view.shape, DenseStrides(view.shape, Order::kRowMajor)};
}

ArrayView LastingArrayOf(ElementType type, const Shape& shape) {
  return {LastingArray(CellCount(shape) * SizeOf(type)), type, shape,
          DenseStrides(shape, Order::kRowMajor)};
}

ArrayView LastingCopy(const ArrayView& view) {
  ArrayView copy = LastingArrayOf(view.type, view.shape);
  view.CopyTo(BytesToFill(copy), Order::kRowMajor);
  return copy;
}

std::string KeyOf(const Layer& layer, Role role, const std::string& name) {
  return layer.path + "#" + std::to_string(layer.number) + "#" +
         std::to_string(static_cast<int>(role)) + name + "#";
}

uint32_t Pass::Enter(const std::string& name, uint32_t parent, bool is_model, Site site) {
  const std::scoped_lock lock(mutex_);
  const bool is_nested = parent == kNone;
  if (is_nested && !open_.empty()) parent = open_.back();
  Layer layer{.path = name, .parent = parent, .site = std::move(site)};
  std::ranges::replace(layer.path, '/', '.');
  if (parent != kNone) {
    const Layer& outer = layers_.at(parent);
    layer.label = outer.label;
    if (!is_model) layer.label += (outer.label.empty() ? "" : ".") + layer.path;
    layer.path = outer.path + "/" + layer.path;
  }
  layer.number = counts_[layer.path]++;
  layers_.push_back(std::move(layer));
  const auto id = static_cast<uint32_t>(layers_.size() - 1);
  if (is_nested) open_.push_back(id);
  return id;
}

void Pass::Leave(uint32_t layer) {
  const std::scoped_lock lock(mutex_);
  std::erase(open_, layer);
}

uint32_t Pass::Announce(uint32_t layer, Role role, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::string key = KeyOf(layers_.at(layer), role, name);
  key += std::to_string(counts_[key]++);
  if (wants_ ? !wants_(key) : role == Role::kParameter) return kNone;
  announced_.push_back({.layer = layer, .role = role, .field = {.name = name}, .key = key});
  return static_cast<uint32_t>(announced_.size() - 1);
}

std::optional<ArrayView> Pass::Take(uint32_t number, const FieldInfo& field, const std::byte* data,
                                    bool is_replaceable) {
  const std::scoped_lock lock(mutex_);
  Tap tap = std::move(announced_.at(number));
  tap.is_replaceable = is_replaceable;
  tap.field = {.name = tap.field.name,
               .type = field.type,
               .shape = field.shape,
               .halo = field.halo,
               .fill = field.fill,
               .computed_in = field.computed_in};
  if (const auto fault = tap.field.Fault()) {
    throw Error(Quoted(tap.field.name) + " of " + Quoted(layers_[tap.layer].path) +
                " cannot be compared: " + *fault);
  }
  const size_t size = SizeOf(field.type);
  const Shape dense = DenseStrides(field.shape, Order::kRowMajor, static_cast<int64_t>(size));
  if (!IsDense(field.shape, field.strides, Order::kRowMajor, static_cast<int64_t>(size))) {
    std::byte* copy = scratch_.Reserve(field.bytes());
    CopyStrided({data, field.shape, field.strides, size}, copy, dense);
    data = copy;
  }
  const ArrayView given{MemoryReader(data), field.type, field.shape,
                        DenseStrides(field.shape, Order::kRowMajor)};
  if (pool_ != nullptr) Summarise(tap, given);
  tap.values = given;
  std::optional<ArrayView> replacement = handler_ ? handler_(tap, given) : std::nullopt;
  if (pool_ != nullptr && tap.values.reader) {
    std::weak_ptr<const ArrayReader>& known = (*pool_)[tap.summary.hash];
    const std::shared_ptr<const ArrayReader> same = known.lock();
    known = tap.values.reader = same ? same : LastingCopy(tap.values).reader;
  } else {
    tap.values.reader.reset();
  }
  by_key_[tap.key] = static_cast<uint32_t>(taps_.size());
  taps_.push_back(std::move(tap));
  return replacement;
}

void Pass::Summarise(Tap& tap, const ArrayView& given) {
  tap.summary = SummaryOf(given, tap.field);
  tap.first = static_cast<uint32_t>(taps_.size());
  if (tap.role != Role::kState) {
    const std::string layout = Framed(FieldInfo{.type = given.type, .shape = given.shape});
    const std::array both = {tap.summary.hash, HashBytes(layout.data(), layout.size())};
    tap.first =
        by_contents_.try_emplace(HashBytes(both.data(), sizeof both), tap.first).first->second;
  }
}

void Pass::Remark(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(remarks_, text) == 0) remarks_.push_back(text);
}

void Pass::ReleaseValues() {
  scratch_ = {};
  for (Tap& tap : taps_) {
    if (tap.role != Role::kResult) tap.values.reader.reset();
  }
}

const Tap* Pass::Find(const std::string& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : &taps_[found->second];
}

}  // namespace stagescope::models
