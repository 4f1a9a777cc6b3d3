#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "models/arena.hpp"
#include "models/fit.hpp"
#include "models/pass.hpp"

namespace stagescope::models {
namespace {

ArrayView Counting(const Shape& shape) {
  ArrayView view = LastingArrayOf(ElementType::kFloat32, shape);
  auto* cells = reinterpret_cast<float*>(BytesToFill(view));
  std::iota(cells, cells + view.cells(), 0.0F);
  return view;
}

TEST(Fit, ChannelsLastIsLikelierThanTheSameOrderOfCells) {
  const std::vector<Fit> fits = FitsBetween({1, 3, 4, 5}, {4, 5, 3});
  ASSERT_EQ(fits.size(), 2);
  EXPECT_EQ(fits[0].Of(Counting({1, 3, 4, 5})).At({1, 2, 2}).Real(), (2 * 20) + 5 + 2);
  EXPECT_EQ(fits[1].Of(Counting({1, 3, 4, 5})).At({1, 2, 2}).Real(), 15 + (2 * 3) + 2);
  EXPECT_TRUE(FitsBetween({3, 4}, {3, 5}).empty());
}

TEST(Fit, PiecesFollowEachOtherOrGrow) {
  const ArrayView whole = Counting({2, 5, 3});
  const std::vector<Fit> steps = FitsOfPieces(whole.shape, {{2, 3, 3}, {2, 1, 3}, {2, 1, 3}});
  EXPECT_EQ(steps.at(2).Of(whole).At({1, 0, 1}).Real(), 15 + (4 * 3) + 1);
  const std::vector<Fit> cache = FitsOfPieces(whole.shape, {{2, 4, 3}, {2, 5, 3}});
  EXPECT_EQ(cache.at(1).Of(whole).At({1, 0, 1}).Real(), 15 + 1);
  EXPECT_TRUE(FitsOfPieces(whole.shape, {{2, 2, 3}, {2, 2, 3}}).empty());
}

TEST(Arena, RangesNeverOverlapAndJoinWhenFreed) {
  Arena arena;
  std::byte* first = arena.Allocate(1);
  arena.Free(first, 1);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  std::map<std::byte*, size_t> held;
  for (int step = 0; step < 2000; ++step) {
    const size_t bytes = random() % 5000;
    const auto own = held.emplace(arena.Allocate(bytes), bytes).first;
    EXPECT_TRUE(own == held.begin() ||
                std::prev(own)->first + std::prev(own)->second <= own->first);
    EXPECT_TRUE(std::next(own) == held.end() || own->first + bytes <= std::next(own)->first);
    if (random() % 3 == 0) continue;
    const auto freed =
        held.extract(std::next(held.begin(), static_cast<int>(random() % held.size())));
    arena.Free(freed.key(), freed.mapped());
  }
  for (const auto& [data, bytes] : held) arena.Free(data, bytes);
  EXPECT_EQ(arena.Allocate(size_t{100} << 20U), first);
}

}  // namespace
}  // namespace stagescope::models
