#include "record/capture.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/parallel.hpp"
#include "device/host_copy.hpp"

namespace stagescope {
namespace {

// One core cannot draw all of the memory's bandwidth, and a few can. The helpers last for this one
// array, which must be large enough to pay for starting them.
constexpr uint64_t kSharedBytes = uint64_t{4} << 20U;
constexpr size_t kMostThreads = 4;

Summary SummarizeOnThreads(const FieldMark& field) {
  const uint64_t bytes = field.info.bytes();
  const auto length = [&](size_t i) {
    return std::min<uint64_t>(kChunkBytes, bytes - (i * kChunkBytes));
  };
  SummaryBuilder summary(field.info);
  std::vector<SummaryBuilder::Scanned> chunks((bytes + kChunkBytes - 1) / kChunkBytes);
  std::atomic<size_t> next = 0;
  ParallelFor(kMostThreads, [&](size_t /*thread*/) {
    for (size_t i = next++; i < chunks.size(); i = next++) {
      chunks[i] = summary.Scan(field.data + (i * kChunkBytes), length(i));
    }
  });
  for (size_t i = 0; i < chunks.size(); ++i) {
    summary.Add(field.data + (i * kChunkBytes), length(i), chunks[i]);
  }
  return summary.Finish();
}

std::byte* CopyChunk(const FieldMark& field, uint64_t offset, size_t length, Buffer& scratch) {
  const FieldInfo& info = field.info;
  const size_t size = SizeOf(info.type);
  std::byte* copy = scratch.Reserve(length);
  if (field.is_dense()) {
    std::memcpy(copy, field.data + offset, length);
  } else {
    GatherCells({field.data, info.shape, info.strides, size}, info.order, offset / size,
                length / size, copy);
  }
  return copy;
}

// False if it becomes `never`. Waking from sleep takes about as long as a write, so it spins first.
bool AwaitTurn(const std::atomic<uint32_t>& turn, uint32_t own, uint32_t never) {
  constexpr int kSpins = 100'000;
  uint32_t now = turn;
  for (int spin = 0; now != own && now != never; ++spin, now = turn) {
    if (spin > kSpins) turn.wait(now);
  }
  return now == own;
}

// Writing is the slow part and cannot be shared, so one thread reads a chunk while the other
// writes the one before.
Summary KeepOnTwoThreads(const FieldMark& field, const ChunkSink& keep) {
  constexpr uint32_t kFailed = UINT32_MAX;
  const uint64_t bytes = field.info.bytes();
  SummaryBuilder summary(field.info);
  std::atomic<uint32_t> next = 0;
  std::atomic<uint32_t> turn = 0;
  ParallelFor(2, [&](size_t /*thread*/) {
    try {
      Buffer scratch;
      for (uint32_t i = next++; i * kChunkBytes < bytes; i = next++) {
        const size_t length = std::min<uint64_t>(kChunkBytes, bytes - (i * kChunkBytes));
        std::byte* copy = CopyChunk(field, i * kChunkBytes, length, scratch);
        const SummaryBuilder::Scanned scanned = summary.Scan(copy, length);
        if (!AwaitTurn(turn, i, kFailed)) return;
        keep(summary.Add(copy, length, scanned), {copy, length});
        uint32_t own = i;
        turn.compare_exchange_strong(own, i + 1);
        turn.notify_all();
      }
    } catch (...) {
      turn = kFailed;
      turn.notify_all();
      throw;
    }
  });
  return summary.Finish();
}

}  // namespace

Summary CaptureArray(const FieldMark& field, const ChunkSink& keep, Buffer& scratch) {
  const FieldInfo& info = field.info;
  const uint64_t bytes = info.bytes();
  const auto address = reinterpret_cast<uintptr_t>(field.data);
  // What is stored is copied first: if another thread changed it between the hash and the write,
  // the trace would read as damaged.
  const bool in_place =
      field.is_dense() && !keep && address % SizeOf(ComponentType(info.type)) == 0;
  if (in_place && bytes >= kSharedBytes) return SummarizeOnThreads(field);
  if (keep && bytes >= kSharedBytes) return KeepOnTwoThreads(field, keep);
  SummaryBuilder summary(info);
  for (uint64_t offset = 0; offset < bytes; offset += kChunkBytes) {
    const size_t length = std::min<uint64_t>(kChunkBytes, bytes - offset);
    const std::byte* chunk =
        in_place ? field.data + offset : CopyChunk(field, offset, length, scratch);
    const Hash hash = summary.Add(chunk, length);
    if (keep) keep(hash, {chunk, length});
  }
  return summary.Finish();
}

Summary CaptureDeviceArray(const FieldMark& field, Stream stream, const ChunkSink& keep,
                           Buffer& scratch) {
  constexpr uint64_t kPieceBytes = 64 * kChunkBytes;
  const FieldInfo& info = field.info;
  const DeviceArray& array = field.device.value();
  Backend& backend = *BackendFor(array.api);
  if (const auto summary = keep ? std::nullopt : backend.Summarize(array, info)) return *summary;
  if (!field.is_dense()) {
    const HostCopy copy(array, stream, info);
    return CaptureArray({info, copy.data()}, keep, scratch);
  }
  SummaryBuilder summary(info);
  for (uint64_t start = 0; start < info.bytes(); start += kPieceBytes) {
    const uint64_t bytes = std::min(kPieceBytes, info.bytes() - start);
    std::byte* piece = scratch.Reserve(bytes);
    backend.Copy(array, stream, {static_cast<int64_t>(start), bytes}, piece, Direction::kToHost);
    for (uint64_t offset = 0; offset < bytes; offset += kChunkBytes) {
      const size_t length = std::min<uint64_t>(kChunkBytes, bytes - offset);
      const Hash hash = summary.Add(piece + offset, length);
      if (keep) keep(hash, {piece + offset, length});
    }
  }
  return summary.Finish();
}

}  // namespace stagescope
