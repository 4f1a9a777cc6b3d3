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
  size_t operator()(const Hash& hash) const noexcept { return hash.low ^ (hash.high * 31); }
};

// XXH3-128.
Hash HashBytes(const void* data, size_t size);
// The bytes that XXH3 mixes in, for a device that computes it.
std::array<std::byte, 192> HashSecret();
// The low half of XXH3-64.
uint32_t Checksum(const void* data, size_t size, uint64_t seed);

}  // namespace stagescope
