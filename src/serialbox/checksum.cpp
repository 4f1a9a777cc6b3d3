#include "serialbox/checksum.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "trace/field.hpp"

namespace stagescope::serialbox {
namespace {

using Words = std::array<uint32_t, 64>;

uint32_t Fraction(long double number) {
  return static_cast<uint32_t>((number - std::floor(number)) * 0x1p32L);
}

// The constants of both algorithms, from their definitions.
struct Constants {
  Words square_roots{};
  Words cube_roots{};
  Words sines{};

  Constants() {
    int prime = 1;
    for (size_t i = 0; i < sines.size(); ++i) {
      for (bool composite = true; composite;) {
        ++prime;
        composite = false;
        for (int factor = 2; factor < prime; ++factor) composite = composite || prime % factor == 0;
      }
      square_roots[i] = Fraction(std::sqrt(static_cast<long double>(prime)));
      cube_roots[i] = Fraction(std::cbrt(static_cast<long double>(prime)));
      sines[i] = Fraction(std::abs(std::sin(static_cast<long double>(i + 1))));
    }
  }
};

const Constants& TheConstants() {
  static const Constants constants;
  return constants;
}

// Serialbox keeps its words in signed integers, so a shift to the right copies the sign.
uint32_t Shift(uint32_t word, int bits) {
  return static_cast<uint32_t>(static_cast<int32_t>(word) >> bits);
}
uint32_t Rotate(uint32_t word, int bits) { return Shift(word, bits) | (word << (32 - bits)); }

void Sha256Block(std::array<uint32_t, 8>& state, const std::byte* block) {
  const Words& constants = TheConstants().cube_roots;
  Words w;
  std::memcpy(w.data(), block, 64);
  for (size_t i = 0; i < 16; ++i) w[i] = __builtin_bswap32(w[i]);
  for (size_t i = 16; i < w.size(); ++i) {
    w[i] = w[i - 16] + (Rotate(w[i - 15], 7) ^ Rotate(w[i - 15], 18) ^ Shift(w[i - 15], 3)) +
           w[i - 7] + (Rotate(w[i - 2], 17) ^ Rotate(w[i - 2], 19) ^ Shift(w[i - 2], 10));
  }
  std::array<uint32_t, 8> working = state;
  for (size_t i = 0; i < w.size(); ++i) {
    const auto [a, b, c, d, e, f, g, h] = working;
    const uint32_t first = h + (Rotate(e, 6) ^ Rotate(e, 11) ^ Rotate(e, 25)) +
                           ((e & f) ^ (~e & g)) + constants[i] + w[i];
    const uint32_t second =
        (Rotate(a, 2) ^ Rotate(a, 13) ^ Rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    working = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += working[i];
}

void Md5Block(std::array<uint32_t, 8>& state, const std::byte* block) {
  constexpr std::array<int, 16> kTurns = {7, 12, 17, 22, 5, 9,  14, 20,
                                          4, 11, 16, 23, 6, 10, 15, 21};
  const Words& constants = TheConstants().sines;
  std::array<uint32_t, 16> words{};
  std::memcpy(words.data(), block, sizeof words);
  std::array working = {state[0], state[1], state[2], state[3]};
  for (size_t i = 0; i < constants.size(); ++i) {
    const auto [a, b, c, d] = working;
    const size_t round = i / 16;
    const std::array mixes = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
    const std::array picks = {i, (5 * i) + 1, (3 * i) + 5, 7 * i};
    const uint32_t sum = a + mixes[round] + constants[i] + words[picks[round] % 16];
    working = {d, b + std::rotl(sum, kTurns[(4 * round) + (i % 4)]), b, c};
  }
  for (size_t i = 0; i < working.size(); ++i) state[i] += working[i];
}

}  // namespace

Checksum::Checksum(Kind kind) : kind_(kind) {
  if (kind == Kind::kMd5) state_ = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
  if (kind == Kind::kSha256)
    std::copy_n(TheConstants().square_roots.begin(), state_.size(), state_.begin());
}

void Checksum::Compress(const std::byte* block) {
  (kind_ == Kind::kMd5 ? Md5Block : Sha256Block)(state_, block);
}

void Checksum::Add(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  if (kind_ == Kind::kOurs) {
    for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
      chunks_.push_back(HashBytes(&bytes[at], std::min(kChunkBytes, bytes.size() - at)));
    }
    return;
  }
  for (; bytes.size() >= kBlock; bytes = bytes.subspan(kBlock)) Compress(bytes.data());
  tail_.assign(bytes.begin(), bytes.end());
}

std::string Checksum::Finish() {
  if (kind_ == Kind::kOurs) {
    return std::string(kOurChecksum) +
           HashBytes(chunks_.data(), chunks_.size() * sizeof(Hash)).Hex();
  }
  const bool is_md5 = kind_ == Kind::kMd5;
  tail_.push_back(std::byte{0x80});
  const uint64_t bits = is_md5 ? 8 * size_ : __builtin_bswap64(8 * size_);
  tail_.resize(tail_.size() + sizeof bits <= kBlock ? kBlock : 2 * kBlock);
  std::memcpy(&tail_[tail_.size() - sizeof bits], &bits, sizeof bits);
  for (size_t at = 0; at < tail_.size(); at += kBlock) Compress(&tail_[at]);
  // Serialbox drops the leading zero of each byte, but for the first of an MD5.
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string text;
  for (size_t i = 0; i < (is_md5 ? 16U : 32U); ++i) {
    const uint32_t byte = (state_[i / 4] >> (8 * (is_md5 ? i % 4 : 3 - (i % 4)))) & 0xFFU;
    if (byte >= 16 || (is_md5 && i == 0)) text += kDigits[byte / 16];
    text += kDigits[byte % 16];
  }
  return text;
}

}  // namespace stagescope::serialbox
