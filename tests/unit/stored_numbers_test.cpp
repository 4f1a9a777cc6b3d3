#include "verdict/stored_numbers.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace stagescope {
namespace {

// A thousand reals of all signs and sizes, after a header of four bytes.
template <class Real, class Change>
std::string StoredWave(Change change) {
  std::string bytes = "head";
  for (int i = 0; i < 1000; ++i) {
    const auto value = static_cast<Real>(change(std::sin(i + 0.5) * std::exp(i % 40), i));
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  return bytes;
}

template <class Real, class Change>
std::optional<size_t> OtherWordOf(Change change, const Allowance& allowance = {}) {
  const auto times = [](double ulps) {
    return StoredWave<Real>(
        [=](double x, int) { return x * (1 + (ulps * std::numeric_limits<Real>::epsilon())); });
  };
  return FirstOtherWord({times(0), StoredWave<Real>(change), {times(3), times(-3)}}, allowance);
}

TEST(StoredNumbers, RoundingPassesInEitherType) {
  EXPECT_FALSE(OtherWordOf<double>([](double x, int) { return x * (1 + 1e-14); }));
  EXPECT_FALSE(OtherWordOf<float>([](double x, int) { return x * (1 - 1e-6); }));
}

TEST(StoredNumbers, OneWrongCellIsFoundWhereItLies) {
  const auto off_by = [](double share) {
    return [=](double x, int i) { return i == 700 ? x * (1 + share) : x; };
  };
  EXPECT_EQ(OtherWordOf<double>(off_by(1e-11)), 4 + (700 * 8));
  EXPECT_EQ(OtherWordOf<double>(off_by(1)), 4 + (700 * 8) + 4);
  EXPECT_EQ(OtherWordOf<float>(off_by(1e-3)), 4 + (700 * 4));
}

TEST(StoredNumbers, ACoarserPortKeepsOnlyTheUpperHalvesOfDoubles) {
  const auto narrowed = [](double x, int) { return static_cast<float>(x); };
  EXPECT_TRUE(OtherWordOf<double>(narrowed));
  EXPECT_FALSE(OtherWordOf<double>(narrowed, {.is_coarser = true}));
  EXPECT_TRUE(OtherWordOf<double>([](double x, int) { return x * 1.01; }, {.is_coarser = true}));
}

}  // namespace
}  // namespace stagescope
