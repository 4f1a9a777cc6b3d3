#pragma once

#include <string>
#include <vector>

#include "base/file_cache.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// The arrays of one of our own traces. A capture's locator is the position of its first chunk.
class ChunkStore : public ArrayStore, public std::enable_shared_from_this<ChunkStore> {
 public:
  struct DataFile {
    std::string path;
    std::optional<uint64_t> closed_size;
  };

  std::vector<DataFile> data_files;  // One for each process.
  std::vector<ChunkRef> chunks;

  [[nodiscard]] std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                        const Capture& capture) const override;
  std::string Verify(const Trace& trace, Progress& progress) const override;

 private:
  mutable FileCache files_;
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
