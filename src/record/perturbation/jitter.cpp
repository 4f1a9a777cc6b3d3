#include "record/perturbation/jitter.hpp"

#include <algorithm>

#include "base/buffer.hpp"
#include "kernels/nudge.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostRemembered = 4096;

Hash HashOfDense(const std::byte* data, size_t bytes) {
  std::vector<Hash> chunks;
  for (size_t offset = 0; offset < bytes; offset += kChunkBytes) {
    chunks.push_back(HashBytes(data + offset, std::min(kChunkBytes, bytes - offset)));
  }
  return HashBytes(chunks.data(), chunks.size() * sizeof(Hash));
}

}  // namespace

void Jitter::Nudge(const FieldMark& field, uint64_t call, const Hash& hash, bool afresh) {
  const FieldInfo& info = field.info;
  auto* data = const_cast<std::byte*>(field.data);
  std::vector<std::pair<const std::byte*, const std::byte*>> done;
  if (!afresh) {
    const MutexLock lock(mutex_);
    for (const Nudged& earlier : recent_) {
      if (earlier.call < call) continue;
      if (earlier.hash == hash) return;
      const bool is_part = field.is_dense() && earlier.address >= field.address &&
                           earlier.address + earlier.bytes <= field.address + info.bytes();
      if (!is_part) continue;
      const std::byte* part = data + (earlier.address - field.address);
      if (HashOfDense(part, earlier.bytes) == earlier.hash)
        done.emplace_back(part, part + earlier.bytes);
    }
  }
  const size_t size = SizeOf(info.type);
  const auto nudge = [&](std::byte* from, const std::byte* to) {
    if (from < to) {
      NudgeCells({.seed = seed_}, info.type, info.fill, from,
                 static_cast<size_t>(to - from) / size);
    }
  };
  if (!field.is_dense()) {
    Buffer buffer;
    std::byte* copy = buffer.Reserve(info.bytes());
    const Shape strides = DenseStrides(info.shape, info.order, static_cast<int64_t>(size));
    CopyStrided({data, info.shape, info.strides, size}, copy, strides);
    nudge(copy, copy + info.bytes());
    CopyStrided({copy, info.shape, strides, size}, data, info.strides);
    return;
  }
  std::ranges::sort(done);
  std::byte* next = data;
  for (const auto& [begin, end] : done) {
    nudge(next, begin);
    next = std::max(next, data + (end - data));
  }
  nudge(next, data + info.bytes());
}

void Jitter::Remember(const FieldMark& field, uint64_t call, const Hash& hash) {
  const MutexLock lock(mutex_);
  if (recent_.size() == kMostRemembered) recent_.pop_front();
  recent_.push_back({call, hash, field.is_dense() ? field.address : 0, field.info.bytes()});
}

}  // namespace stagescope
