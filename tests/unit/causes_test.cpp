// A cause is named only when undoing it leaves noise.
#include "programs.hpp"

namespace stagescope::tests {
namespace {

// Of 8 by 8 cells, from the row and the column.
Cells Square(const std::function<double(size_t, size_t)>& cell) {
  Cells cells(64);
  for (size_t at = 0; at < 64; ++at) cells[at] = cell(at / 8, at % 8);
  return cells;
}

void ExpectCauses(const Cells& reference, const Cells& run, const Texts& causes,
                  const std::string& words = "", ElementType type = kFloat64) {
  const Shape shape = reference.size() == 64 ? Shape{8, 8} : Shape();
  const Judgement result =
      Compared({{}, {{"x", reference, type, shape}}}, {{}, {{"x", run, type, shape}}});
  EXPECT_FALSE(result.passes());
  EXPECT_EQ(result.causes, causes) << result.report;
  EXPECT_TRUE(result.Says(words));
}

class Causes : public testing::Test {
 protected:
  const Cells x_ = Normal(64);
  const Cells transposed_ = Square([&](size_t i, size_t j) { return x_[(8 * j) + i]; });
};

TEST_F(Causes, OtherPlaces) {
  ExpectCauses(x_, Jostled(transposed_), {"transposed"}, "axes 0 and 1 are swapped");
  ExpectCauses(x_, Square([&](size_t i, size_t j) { return x_[(8 * i) + ((j + 7) % 8)]; }),
               {"shifted"}, "at j what the reference has at j-1");
  ExpectCauses(x_, x_.cshift(16), {"shifted"}, "at i what the reference has at i+2");
}

TEST_F(Causes, FactorsOffsetsAndSigns) {
  ExpectCauses(x_, Jostled(x_ / 2.0), {"scaled"}, "times 0.5");
  ExpectCauses(x_, x_ + 273.15, {"offset"}, "plus 273.15");
  ExpectCauses({1, 2, 3}, {0, 1, 2}, {"offset"}, "minus 1", kInt64);
  ExpectCauses(Ramp(20), Ramp(20) + 1e-6, {"offset"}, "plus 1e-06");
  ExpectCauses(x_, -x_, {"sign"}, "the other sign");
  ExpectCauses(x_, Changed(x_, -x_[28], 28), {"sign"}, "the bad cells are");
}

TEST_F(Causes, CellsThatWereLeftOut) {
  ExpectCauses(x_, Changed(Changed(x_, 0, 27, 2), 0, 35, 2), {"unwritten"}, "as if never written");
  ExpectCauses(x_, Changed(x_, 0, 56, 8), {"unwritten", "boundary"}, "only on the upper edge of i");
  const Cells ring = Square([](size_t i, size_t j) { return i % 7 == 0 || j % 7 == 0 ? 1 : 0; });
  ExpectCauses(x_, x_ + (ring * Normal(64, 1)), {"boundary"}, "only on the edges");
  const auto updated = [&](const Cells& u) { return Program({{"u", x_}}, {{"u", u}}); };
  const Cells after = std::sin(x_);
  EXPECT_EQ(Compared(updated(after), updated(Square([&](size_t i, size_t j) {
                       return (i == 3 ? x_ : after)[(8 * i) + j];
                     })))
                .causes,
            Texts{"unwritten"});
}

TEST_F(Causes, Precision) {
  ExpectCauses(x_ * 0.01, x_ * double{0.01F}, {"precision"}, "a float32 constant in float64 code");
  ExpectCauses(x_, Rounded(x_, kBfloat16), {"precision"}, "exactly a bfloat16", kFloat32);
  ExpectCauses(x_, Rounded(x_, kFloat32), {"precision"}, "exactly a float32");
  ExpectCauses(x_, Changed(x_, HUGE_VAL, 28), {"non-finite"}, "NaN or Inf");
}

TEST_F(Causes, NoneWhereNoSimpleOneFits) {
  for (const Cells& run :
       std::vector<Cells>{Normal(64, 2), Changed(x_, 7, 28), (2.0 * x_) + 1.0,
                          transposed_ + (1e-3 * x_), Changed(x_, 7, 4), Changed(x_, 7, 2, 4, 19)})
    ExpectCauses(x_, run, {});
  ExpectCauses(Changed(Ramp(60), 301, 9), Changed(Ramp(60), 302, 9), {}, "", kFloat32);
  ExpectCauses(Cells(1.0, 20), Cells(2.0, 20), {});
  ExpectCauses(Cells(0.5, 20), Cells(0.5 + 1e-7, 20), {});
}

TEST_F(Causes, AnOutputOfTheCallBefore) {
  const auto program = [](uint64_t last) {
    Program calls;
    for (uint64_t i = 0; i < 3; ++i)
      calls.Run("step", {{"x", Normal(9, i)}}, {{"y", Normal(9, 10 + std::min(i, last))}});
    return calls;
  };
  const Judgement result = Compared(program(2), program(1));
  EXPECT_EQ(result.causes, Texts{"stale"});
  EXPECT_TRUE(result.Says("equal to this stage's output one call ago"));
}

}  // namespace
}  // namespace stagescope::tests
