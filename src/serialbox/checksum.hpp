#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/hash.hpp"

namespace stagescope::serialbox {

// Starts the checksums that we write: a field's hash, as in a trace.
inline constexpr std::string_view kOurChecksum = "XXH3:";

// The checksum of one record, whose bytes are given in whole chunks but for the last.
class Checksum {
 public:
  // kSha256 is Serialbox's own, which differs from the standard's.
  enum class Kind : uint8_t { kOurs, kSha256, kMd5 };

  explicit Checksum(Kind kind);
  void Add(std::span<const std::byte> bytes);
  std::string Finish();

 private:
  static constexpr size_t kBlock = 64;

  void Compress(const std::byte* block);

  Kind kind_;
  std::vector<Hash> chunks_;
  std::array<uint32_t, 8> state_{};
  std::vector<std::byte> tail_;
  uint64_t size_ = 0;
};

}  // namespace stagescope::serialbox
