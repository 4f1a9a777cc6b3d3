#pragma once

#include <string>
#include <vector>

#include "trace/event_files.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// The arrays of one of our own traces. A capture's locator is the position of its event.
class ChunkStore : public ArrayStore {
 public:
  struct DataFile {
    std::string path;
    std::optional<uint64_t> closed_size;
    // The arrays that were written after their captures, by their hashes.
    std::unordered_map<Hash, std::vector<ChunkRef>, HashHasher> late_values;
  };

  explicit ChunkStore(std::shared_ptr<const EventFiles> events) : events_(std::move(events)) {}

  std::vector<DataFile> data_files;  // One for each events file.

  [[nodiscard]] CaptureDetails Describe(const Capture& capture) const override;
  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                        const Capture& capture) const override;
  std::string Verify(const Trace& trace, Progress& progress) const override;

 private:
  [[nodiscard]] std::vector<ChunkRef> ChunksOf(const Capture& capture) const;

  std::shared_ptr<const EventFiles> events_;
};

inline uint64_t ChunkCount(uint64_t bytes) { return (bytes + kChunkBytes - 1) / kChunkBytes; }

// The size of chunk `number` of an array of `bytes`.
inline size_t ChunkSize(uint64_t bytes, uint64_t number) {
  return std::min<uint64_t>(kChunkBytes, bytes - (number * kChunkBytes));
}

// What a chunk of `size` bytes takes in the data file, without its padding.
inline size_t StoredSize(const ChunkRef& chunk, size_t size) {
  return chunk.compressed_size > 0 ? chunk.compressed_size : size;
}

}  // namespace stagescope
