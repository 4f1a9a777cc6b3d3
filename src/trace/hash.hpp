#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>

namespace stagescope {

struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const Hash&) const = default;
  // 32 digits, as xxh128sum prints them.
  [[nodiscard]] std::string Hex() const;
};

struct HashHasher {
  // Other formats number their arrays where ours hashes them.
  size_t operator()(const Hash& hash) const noexcept {
    return ((hash.low + (hash.high * 0x1000193U)) * 0x9E3779B97F4A7C15U) >> 24U;
  }
};

// XXH3-128.
Hash HashBytes(const void* data, size_t size);
// The bytes that XXH3 mixes in, for a device that computes it.
std::array<std::byte, 192> HashSecret();
// The low half of XXH3-64.
uint32_t Checksum(const void* data, size_t size, uint64_t seed);

}  // namespace stagescope
