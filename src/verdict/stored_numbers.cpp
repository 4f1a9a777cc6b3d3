#include "verdict/stored_numbers.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "verdict/constants.hpp"

namespace stagescope {
namespace {

// Taken as integers, two floats are as many ulp apart, and so are the lower halves of two doubles.
// Hence no type needs to be known.
double WordDistance(const std::string& first, const std::string& second, size_t at) {
  std::array<uint32_t, 2> words{};
  std::memcpy(words.data(), &first[at], sizeof(uint32_t));
  std::memcpy(&words[1], &second[at], sizeof(uint32_t));
  constexpr uint32_t kSign = 0x8000'0000;
  if (((words[0] | words[1]) & ~kSign) == 0) return 0;
  return std::min(words[0] - words[1], words[1] - words[0]);
}

}  // namespace

std::optional<size_t> FirstOtherWord(const Versions& bytes, const Allowance& allowance) {
  const std::string& reference = bytes.reference;
  // In ulp of a float.
  const double tolerated = allowance.tolerance ? allowance.tolerance->Allowed(1) / 0x1p-24 : 0;
  std::array<std::optional<size_t>, 2> first;  // Among the even words, and the odd.
  for (size_t at = 0; at + sizeof(uint32_t) <= reference.size(); at += sizeof(uint32_t)) {
    double spread = 0;
    for (const std::string& twin : bytes.twins) {
      if (twin.size() == reference.size())
        spread = std::max(spread, WordDistance(reference, twin, at));
    }
    std::optional<size_t>& place = first[at / sizeof(uint32_t) % 2];
    if (!place && WordDistance(reference, bytes.port, at) >
                      kManyRoundings + tolerated + (kPortExcuse * spread))
      place = at;
  }
  if (first[0] && first[1]) return std::min(*first[0], *first[1]);
  // The lower halves of doubles then hold anything.
  if (allowance.is_coarser || allowance.tolerance) return std::nullopt;
  return first[0] ? first[0] : first[1];
}

}  // namespace stagescope
