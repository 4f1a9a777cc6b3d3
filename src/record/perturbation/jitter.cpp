#include "record/perturbation/jitter.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace stagescope {
namespace {

constexpr size_t kMostRemembered = 4096;

// The finaliser of SplitMix64.
uint64_t Mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

void NudgeCell(const FieldInfo& field, std::byte* cell, uint64_t seed) {
  if (field.fill && Value::Load(field.type, cell) == *field.fill) return;
  const ElementType type = ComponentType(field.type);
  const size_t size = SizeOf(type);
  for (std::byte* part = cell; part < cell + SizeOf(field.type); part += size) {
    double number = 0;
    ToDoubles(type, part, 1, &number);
    if (!std::isfinite(number) || number == std::trunc(number)) continue;
    uint64_t bits = 0;
    std::memcpy(&bits, part, size);
    // Without the sign, so that a symmetric field stays symmetric.
    const uint64_t magnitude = bits & ~(uint64_t{1} << ((8 * size) - 1));
    bits = (Mix(magnitude ^ seed) & 1U) != 0 || magnitude == 1 ? bits + 1 : bits - 1;
    std::memcpy(part, &bits, size);
  }
}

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
  std::ranges::sort(done);
  auto next_done = done.begin();
  const uint64_t seed = Mix(seed_ + 1);
  Index index(info.shape.size());
  for (bool more = info.cells() > 0; more; more = Advance(index, info.shape, info.order)) {
    std::byte* cell = data + Offset(index, info.strides);
    while (next_done != done.end() && next_done->second <= cell) ++next_done;
    if (next_done == done.end() || cell < next_done->first) NudgeCell(info, cell, seed);
  }
}

void Jitter::Remember(const FieldMark& field, uint64_t call, const Hash& hash) {
  const MutexLock lock(mutex_);
  if (recent_.size() == kMostRemembered) recent_.pop_front();
  recent_.push_back({call, hash, field.is_dense() ? field.address : 0, field.info.bytes()});
}

}  // namespace stagescope
