#include "hdf/chunk_decoder.hpp"

#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "kernels/unshuffle.hpp"

namespace stagescope::hdf {
namespace {

constexpr int kZstdFilter = 32015;

struct Workspace {
  std::vector<std::byte> stored;
  Buffer shuffled;
  Buffer decoded;
  std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater{
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor};
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd{nullptr, ZSTD_freeDCtx};

  static Workspace& Own() {
    return OfThisThread<Workspace>([] {});
  }
};

template <size_t kBytes>
void CopyRuns(const std::byte* from, size_t spacing, size_t count, size_t bytes, std::byte* to) {
  for (size_t i = 0; i < count; ++i)
    std::memcpy(to + (i * bytes), from + (i * spacing), kBytes > 0 ? kBytes : bytes);
}

}  // namespace

std::optional<ChunkDecoder> ChunkDecoder::For(hid_t creation, const Shape& chunk,
                                              size_t cell_bytes) {
  unsigned options = 0;
  const auto bytes = CheckedByteCount(chunk, cell_bytes);
  if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_chunk_opts(creation, &options) < 0 ||
      options != 0 || chunk.empty() || bytes.value_or(0) == 0) {
    return std::nullopt;
  }
  ChunkDecoder decoder;
  decoder.chunk_ = chunk;
  decoder.cell_bytes_ = cell_bytes;
  decoder.chunk_bytes_ = bytes.value_or(0);
  for (unsigned i = 0; std::cmp_less(i, H5Pget_nfilters(creation)); ++i) {
    size_t count = 1;
    unsigned first_value = 0;
    const H5Z_filter_t filter =
        H5Pget_filter2(creation, i, nullptr, &count, &first_value, 0, nullptr, nullptr);
    if (filter == H5Z_FILTER_SHUFFLE && i == 0 && first_value == cell_bytes) {
      decoder.is_shuffled_ = true;
    } else if ((filter == H5Z_FILTER_DEFLATE || filter == kZstdFilter) &&
               decoder.compression_ == 0) {
      decoder.compression_ = filter;
    } else {
      return std::nullopt;
    }
  }
  return decoder;
}

bool ChunkDecoder::Decode(const std::byte* in, const Stored& stored, std::byte* out) const {
  Workspace& own = Workspace::Own();
  const bool is_shuffled = is_shuffled_ && (stored.skipped_filters & 1U) == 0;
  const bool is_compressed =
      compression_ != 0 && (stored.skipped_filters & (is_shuffled_ ? 2U : 1U)) == 0;
  if (is_compressed) {
    std::byte* to = is_shuffled ? own.shuffled.Reserve(chunk_bytes_) : out;
    if (compression_ == kZstdFilter && !own.zstd) own.zstd.reset(ZSTD_createDCtx());
    if (compression_ == kZstdFilter
            ? ZSTD_decompressDCtx(own.zstd.get(), to, chunk_bytes_, in, stored.bytes) !=
                  chunk_bytes_
            : libdeflate_zlib_decompress(own.inflater.get(), in, stored.bytes, to, chunk_bytes_,
                                         nullptr) != LIBDEFLATE_SUCCESS) {
      return false;
    }
    in = to;
  } else if (stored.bytes != chunk_bytes_) {
    return false;
  }
  if (is_shuffled) Unshuffle(in, chunk_bytes_ / cell_bytes_, cell_bytes_, out);
  if (!is_shuffled && in != out) std::memcpy(out, in, chunk_bytes_);
  return true;
}

// Row by row of the target, so that narrow chunks still fill whole lines of the cache.
void ChunkDecoder::Scatter(const std::byte* chunks, size_t spacing, size_t along, const Box& box,
                           const Box& around, std::byte* out) const {
  const auto size = static_cast<int64_t>(cell_bytes_);
  const Shape from_strides = DenseStrides(chunk_, Order::kRowMajor, size);
  const Shape to_strides = DenseStrides(around.shape, Order::kRowMajor, size);
  out += Offset(box.start, to_strides) - Offset(around.start, to_strides);
  const int64_t whole = box.shape[along] / chunk_[along];
  if (from_strides[along] != to_strides[along] ||
      !std::equal(chunk_.begin() + static_cast<int64_t>(along) + 1, chunk_.end(),
                  box.shape.begin() + static_cast<int64_t>(along) + 1)) {
    for (int64_t at = 0; at < box.shape[along]; at += chunk_[along], chunks += spacing) {
      Shape part = box.shape;
      part[along] = std::min(chunk_[along], box.shape[along] - at);
      CopyStrided({chunks, part, from_strides, cell_bytes_}, out + (at * to_strides[along]),
                  to_strides);
    }
    return;
  }
  const auto run = static_cast<size_t>(chunk_[along] * to_strides[along]);
  const auto rest = static_cast<size_t>(box.shape[along] % chunk_[along] * to_strides[along]);
  auto* copy = &CopyRuns<0>;
  if (run == 4) copy = &CopyRuns<4>;
  if (run == 8) copy = &CopyRuns<8>;
  if (run == 16) copy = &CopyRuns<16>;
  Shape outer = box.shape;
  std::fill(outer.begin() + static_cast<int64_t>(along), outer.end(), 1);
  Index index(outer.size());
  for (bool more = true; more; more = Advance(index, outer, Order::kRowMajor)) {
    const std::byte* from = chunks + Offset(index, from_strides);
    std::byte* to = out + Offset(index, to_strides);
    const auto count = static_cast<size_t>(whole);
    copy(from, spacing, count, run, to);
    if (rest > 0) std::memcpy(to + (count * run), from + (count * spacing), rest);
  }
}

void ChunkDecoder::Fill(const LazyDataset& dataset, hid_t type, const Box& box, const Box& around,
                        std::byte* out) const {
  size_t along = chunk_.size() - 1;
  while (along > 0 && box.shape[along] <= chunk_[along] && around.shape[along] <= chunk_[along])
    --along;
  std::vector<Stored> chunks(
      static_cast<size_t>((box.shape[along] + chunk_[along] - 1) / chunk_[along]));
  const Shape strides =
      DenseStrides(around.shape, Order::kRowMajor, static_cast<int64_t>(cell_bytes_));
  Shape covered = chunk_;
  covered[along] *= std::ssize(chunks);
  // Then the chunks follow each other in the target, just as they are.
  const bool is_in_place =
      covered == box.shape &&
      IsDense(chunk_, strides, Order::kRowMajor, static_cast<int64_t>(cell_bytes_)) &&
      (chunks.size() == 1 || std::cmp_equal(chunk_[along] * strides[along], chunk_bytes_));
  const size_t spacing =
      chunk_bytes_ + (is_in_place ? 0 : 64);  // So that they share no set of the cache.
  Workspace& own = Workspace::Own();
  std::byte* decoded = is_in_place
                           ? out + (Offset(box.start, strides) - Offset(around.start, strides))
                           : own.decoded.Reserve(chunks.size() * spacing);
  const bool is_plain = compression_ == 0 && !is_shuffled_;
  {
    const std::scoped_lock lock(LibraryMutex());
    const hid_t opened = dataset.Open();
    std::vector<hsize_t> start(box.start.begin(), box.start.end());
    for (size_t i = 0, end = 0; i < chunks.size();
         ++i, start[along] += static_cast<hsize_t>(chunk_[along])) {
      hsize_t bytes = 0;
      if (H5Dget_chunk_storage_size(opened, start.data(), &bytes) < 0 || bytes == 0 ||
          bytes > (2 * chunk_bytes_) + 4096 || (is_plain && bytes != chunk_bytes_)) {
        dataset.Read(type, box, around, out);
        return;
      }
      chunks[i] = {end, bytes};
      if (!is_plain) own.stored.resize(std::max(own.stored.size(), end += bytes));
      std::byte* to = is_plain ? decoded + (i * spacing) : &own.stored[chunks[i].offset];
#if H5_VERSION_GE(2, 0, 0)
      if (H5Dread_chunk1(opened, H5P_DEFAULT, start.data(), &chunks[i].skipped_filters, to) < 0)
#else
      if (H5Dread_chunk(opened, H5P_DEFAULT, start.data(), &chunks[i].skipped_filters, to) < 0) {
#endif
        Refuse(dataset.path());
    }
  }
}
for (size_t i = 0; i < chunks.size() && !is_plain; ++i) {
  if (!Decode(&own.stored[chunks[i].offset], chunks[i], decoded + (i * spacing)))
    throw NotValid(dataset.path(), "HDF5", "a compressed chunk cannot be unpacked");
}
if (!is_in_place) Scatter(decoded, spacing, along, box, around, out);
}

}  // namespace stagescope::hdf
