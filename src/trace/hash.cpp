#include "trace/hash.hpp"

#define XXH_STATIC_LINKING_ONLY  // For the secret.
#ifdef STAGESCOPE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#include <string_view>

namespace stagescope {

std::string Hash::Hex() const {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint64_t half : {high, low}) {
    for (int shift = 60; shift >= 0; shift -= 4) text += kDigits[(half >> shift) & 0xFU];
  }
  return text;
}

Hash HashBytes(const void* data, size_t size) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  return {hash.low64, hash.high64};
}

std::array<std::byte, 192> HashSecret() {
  std::array<std::byte, 192> secret{};
  XXH3_generateSecret_fromSeed(secret.data(), 0);
  return secret;
}

uint32_t Checksum(const void* data, size_t size, uint64_t seed) {
  return static_cast<uint32_t>(XXH3_64bits_withSeed(data, size, seed));
}

}  // namespace stagescope
