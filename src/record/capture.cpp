#include "record/capture.hpp"

#include <algorithm>
#include <cstring>

namespace stagescope {

Summary CaptureArray(const FieldMark& field, const ChunkSink& keep, Buffer& scratch) {
  const FieldInfo& info = field.info;
  const size_t size = SizeOf(info.type);
  const uint64_t bytes = info.bytes();
  const bool dense = IsDense(info.shape, info.strides, info.order, static_cast<int64_t>(size));
  const auto address = reinterpret_cast<uintptr_t>(field.data);
  // What is stored is copied first: if another thread changed it between the hash and the write,
  // the trace would read as damaged.
  const bool in_place = dense && !keep && address % SizeOf(ComponentType(info.type)) == 0;
  SummaryBuilder summary(info);
  for (uint64_t offset = 0; offset < bytes; offset += kChunkBytes) {
    const size_t length = std::min<uint64_t>(kChunkBytes, bytes - offset);
    std::byte* copy = in_place ? nullptr : scratch.Reserve(length);
    if (!dense) {
      GatherCells({field.data, info.shape, info.strides, size}, info.order, offset / size,
                  length / size, copy);
    } else if (!in_place) {
      std::memcpy(copy, field.data + offset, length);
    }
    const std::byte* chunk = in_place ? field.data + offset : copy;
    const Hash hash = summary.Add(chunk, length);
    if (keep) keep(hash, {chunk, length});
  }
  return summary.Finish();
}

}  // namespace stagescope
