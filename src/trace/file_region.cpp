#include "trace/file_region.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

// A plain loop, which the compiler turns into shuffles where the processor has them.
template <class Word>
[[gnu::always_inline]] inline void SwapWords(std::byte* data, size_t size) {
  for (size_t at = 0; at + sizeof(Word) <= size; at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, data + at, sizeof word);
    if constexpr (sizeof(Word) == 2) word = __builtin_bswap16(word);
    if constexpr (sizeof(Word) == 4) word = __builtin_bswap32(word);
    if constexpr (sizeof(Word) == 8) word = __builtin_bswap64(word);
    std::memcpy(data + at, &word, sizeof word);
  }
}

[[gnu::always_inline]] inline void SwapAny(std::byte* data, size_t size, size_t word) {
  if (word == 2) SwapWords<uint16_t>(data, size);
  if (word == 4) SwapWords<uint32_t>(data, size);
  if (word == 8) SwapWords<uint64_t>(data, size);
}

#if defined(__x86_64__)
[[gnu::target("avx2")]] void SwapWithAvx2(std::byte* data, size_t size, size_t word) {
  SwapAny(data, size, word);
}
#endif

[[noreturn]] void ThrowCut(const File& file, uint64_t start, uint64_t bytes) {
  throw DamageError(Quoted(file.path()) + " is cut short: it has " + std::to_string(file.Size()) +
                    " bytes, and an array needs " + std::to_string(bytes) + " from byte " +
                    std::to_string(start) + " on. Restore it, or write it again");
}

}  // namespace

void SwapBytes(std::span<std::byte> bytes, size_t word) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) {
    SwapWithAvx2(bytes.data(), bytes.size(), word);
    return;
  }
#endif
  SwapAny(bytes.data(), bytes.size(), word);
}

void RequireBytes(const File& file, uint64_t start, uint64_t bytes) {
  const uint64_t size = file.Size();
  if (bytes > 0 && (start > size || bytes > size - start)) ThrowCut(file, start, bytes);
}

std::shared_ptr<const ArrayReader> FileRegion(std::shared_ptr<const File> file, uint64_t start,
                                              uint64_t bytes, size_t swapped) {
  RequireBytes(*file, start, bytes);
  return ReaderOf([=, file = std::move(file)](uint64_t offset, size_t size, Buffer& scratch) {
    std::byte* out = scratch.Reserve(size);
    if (file->ReadAt(start + offset, {out, size}) != size) ThrowCut(*file, start + offset, size);
    SwapBytes({out, size}, swapped);
    return out;
  });
}

}  // namespace stagescope
