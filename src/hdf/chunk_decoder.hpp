#pragma once

#include <optional>

#include "hdf/handles.hpp"

namespace stagescope::hdf {

// Undoes the usual filters itself: the library does that on one thread, and inflates slowly.
class ChunkDecoder {
 public:
  // None unless the dataset is chunked, and has no filters but shuffle, deflate and zstd.
  static std::optional<ChunkDecoder> For(hid_t creation, const Shape& chunk, size_t cell_bytes);

  // As a BoxFiller. `type` is the dataset's own, for the chunks that were never written.
  void Fill(const LazyDataset& dataset, hid_t type, const Box& box, const Box& around,
            std::byte* out) const;

 private:
  struct Stored {
    size_t offset = 0;
    size_t bytes = 0;
    uint32_t skipped_filters = 0;
  };
  bool Decode(const std::byte* in, const Stored& stored, std::byte* out) const;
  void Scatter(const std::byte* chunks, size_t spacing, size_t along, const Box& box,
               const Box& around, std::byte* out) const;

  Shape chunk_;
  size_t cell_bytes_ = 0;
  size_t chunk_bytes_ = 0;
  bool is_shuffled_ = false;
  int compression_ = 0;  // The number of its filter.
};

}  // namespace stagescope::hdf
