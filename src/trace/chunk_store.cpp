#include "trace/chunk_store.hpp"

#include <zstd.h>

#include <algorithm>
#include <map>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "trace/event_stream.hpp"

namespace stagescope {
namespace {

void ReadChunk(const File& file, const ChunkRef& chunk, const std::string& field,
               std::span<std::byte> into) {
  const auto require = [&](bool holds, const char* fault) {
    if (!holds) ThrowDamage(file.path(), chunk.offset, "a chunk of " + Quoted(field) + " " + fault);
  };
  if (chunk.compressed_size == 0) {
    require(file.ReadAt(chunk.offset, into) == into.size(), "is cut off");
  } else {
    auto& buffer = OfThisThread<Buffer>([] {});
    const std::span packed(buffer.Reserve(kChunkBytes), chunk.compressed_size);
    require(file.ReadAt(chunk.offset, packed) == packed.size(), "is cut off");
    require(Checksum(packed.data(), packed.size(), 0) == chunk.compressed_checksum,
            "fails its checksum");
    require(ZSTD_decompress(into.data(), into.size(), packed.data(), packed.size()) == into.size(),
            "cannot be decompressed");
  }
  require(HashBytes(into.data(), into.size()) == chunk.hash, "does not match its hash");
}

class ChunkedArray : public ArrayReader {
 public:
  ChunkedArray(std::shared_ptr<const File> file, const FieldInfo& field,
               std::vector<ChunkRef> chunks)
      : file_(std::move(file)),
        name_(field.name),
        bytes_(field.bytes()),
        chunks_(std::move(chunks)) {}

  const std::byte* Read(uint64_t offset, size_t size, Buffer& scratch) const override {
    const uint64_t first = offset / kChunkBytes;
    const uint64_t end = ChunkCount(offset + size);
    std::byte* out = scratch.Reserve(std::min(end * kChunkBytes, bytes_) - (first * kChunkBytes));
    for (uint64_t i = first; i < end; ++i) {
      ReadChunk(*file_, chunks_[i], name_,
                {out + ((i - first) * kChunkBytes), ChunkSize(bytes_, i)});
    }
    return out + (offset % kChunkBytes);
  }

  [[nodiscard]] std::span<const ChunkRef> chunks() const override { return chunks_; }

 private:
  std::shared_ptr<const File> file_;
  std::string name_;
  uint64_t bytes_;
  std::vector<ChunkRef> chunks_;
};

void CheckPadding(const File& file, uint64_t offset) {
  std::array<std::byte, kChunkAlignment> padding{};
  const size_t size = (0 - offset) % kChunkAlignment;
  if (file.ReadAt(offset, std::span(padding).first(size)) != size ||
      padding != decltype(padding){}) {
    ThrowDamage(file.path(), offset, "the padding after a chunk is not zero");
  }
}

}  // namespace

CaptureDetails ChunkStore::Describe(const Capture& capture) const {
  const auto& event = events_->Load<CaptureEvent>(capture.locator);
  return {event.summary, event.address, event.time_ns, event.duration_ns};
}

std::vector<ChunkRef> ChunkStore::ChunksOf(const Capture& capture) const {
  const auto& event = events_->Load<CaptureEvent>(capture.locator);
  const auto& late = data_files[events_->FileAt(capture.locator)].late_values;
  const auto found = event.chunks.empty() ? late.find(event.summary.hash) : late.end();
  return found == late.end() ? event.chunks : found->second;
}

std::shared_ptr<const ArrayReader> ChunkStore::Open(const Trace& trace,
                                                    const Capture& capture) const {
  return std::make_shared<ChunkedArray>(
      events_->files().Open(data_files[events_->FileAt(capture.locator)].path),
      trace.fields()[capture.field], ChunksOf(capture));
}

std::string ChunkStore::Verify(const Trace& trace, Progress& progress) const {
  struct Stored {
    uint32_t process;
    ChunkRef chunk;
    size_t size;
    const FieldInfo* field;
  };
  std::vector<Stored> stored;
  for (const Capture& capture : trace.captures()) {
    const FieldInfo& field = trace.fields()[capture.field];
    const std::vector<ChunkRef> chunks = ChunksOf(capture);
    for (uint64_t i = 0; capture.has_values && i < ChunkCount(field.bytes()); ++i) {
      stored.push_back(
          {trace.calls()[capture.call].process, chunks[i], ChunkSize(field.bytes(), i), &field});
    }
  }
  const auto key = [](const Stored& item) {
    return std::tuple(item.process, item.chunk.offset, item.chunk.hash, item.size);
  };
  std::ranges::sort(stored, {}, key);
  stored.erase(std::ranges::unique(stored, {}, key).begin(), stored.end());
  for (const Stored& item : stored) progress.Expect(item.size);

  ParallelFor(stored.size(), [&](size_t i) {
    auto& buffer = OfThisThread<Buffer>([] {});
    const auto& [process, chunk, size, field] = stored[i];
    const auto file = events_->files().Open(data_files[process].path);
    ReadChunk(*file, chunk, field->name, {buffer.Reserve(kChunkBytes), size});
    CheckPadding(*file, chunk.offset + StoredSize(chunk, size));
    progress.Advance(size);
  });
  for (const DataFile& data : data_files) {
    if (data.closed_size && events_->files().Open(data.path)->Size() > *data.closed_size) {
      ThrowDamage(data.path, *data.closed_size, "it has grown since the run ended");
    }
  }
  return "every event and chunk matches its checksum";
}

}  // namespace stagescope
