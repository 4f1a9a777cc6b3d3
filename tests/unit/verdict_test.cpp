#include <gtest/gtest.h>

#include <cfenv>
#include <cmath>
#include <random>

#include "kernels/nudge.hpp"
#include "trace/memory_trace.hpp"
#include "verdict/noise_map.hpp"
#include "verdict/ruling.hpp"

namespace stagescope {
namespace {

using Doubles = std::vector<double>;

constexpr size_t kCells = 240;
constexpr uint64_t kSeeds = 150;

const std::byte* BytesOf(const auto& cells) {
  return reinterpret_cast<const std::byte*>(cells.data());
}

ArrayView ViewOf(const auto& cells, ElementType type = ElementType::kFloat64) {
  return {MemoryReader(BytesOf(cells)), type, {std::ssize(cells)}, {1}};
}

Doubles Nudged(Doubles cells, Nudge::Kind kind, Target target = BestTarget()) {
  NudgeCells({kind}, ElementType::kFloat64, std::nullopt,
             reinterpret_cast<std::byte*>(cells.data()), cells.size(), target);
  return cells;
}

Doubles Times(Doubles cells, double factor) {
  for (double& cell : cells) cell *= factor;
  return cells;
}

// One call of a stage in a reference and in a port.
struct Trial {
  Doubles input;
  Doubles reference;
  Doubles port;
  std::vector<Doubles> twins;  // Plus, minus, up and down; or none.
  Doubles unrelated;           // A second input, if any.
  std::optional<Tolerance> tolerance;

  [[nodiscard]] Trial Scaled(double factor) const {
    Trial scaled = *this;
    for (Doubles* cells : {&scaled.input, &scaled.reference, &scaled.port})
      *cells = Times(*cells, factor);
    for (Doubles& twin : scaled.twins) twin = Times(twin, factor);
    return scaled;
  }

  [[nodiscard]] Standing Judged() const {
    std::array<MemoryTrace, 2> sides;
    std::vector<Operand> inputs;
    Sources sources{.any = true};
    const auto add = [&](const char* name, Side side, const Doubles& first, const Doubles& second) {
      CaptureId id = 0;
      for (const size_t i : {0U, 1U}) {
        if (sides[i].trace().calls().empty()) sides[i].AddCall("stage", {}, {});
        id = sides[i].AddCapture({.side = side},
                                 {.name = name, .shape = {std::ssize(first)}, .strides = {8}},
                                 BytesOf(i == 0 ? first : second));
      }
      return FieldPair{&sides[0].trace(), &sides[1].trace(), id, id};
    };
    const auto largest = [](const Doubles& cells) {
      return std::abs(std::ranges::max(cells, {}, [](double cell) { return std::abs(cell); }));
    };
    for (const Doubles* cells : {&input, &unrelated}) {
      if (cells->empty()) continue;
      const double scale = largest(*cells);
      inputs.push_back(
          {add(cells == &input ? "x" : "other", Side::kInput, *cells, *cells), 0, scale});
      sources.Merge({.magnitude = scale, .least_magnitude = scale, .cells = cells->size()});
    }
    const FieldPair pair = add("y", Side::kOutput, reference, port);
    std::vector<NoiseCode> codes(reference.size());
    if (!twins.empty()) {
      MeasureNoise({.original = ViewOf(reference),
                    .precision = pair.precision(),
                    .scale = std::max(sources.magnitude, largest(reference)),
                    .pairs = {{false, false, ViewOf(twins[0]), ViewOf(twins[1])},
                              {true, false, ViewOf(twins[2]), ViewOf(twins[3])}}},
                   codes);
    }
    const Noise noise{{ViewOf(codes, kNoiseType)}};
    Progress unused;
    return Rule({.pair = pair,
                 .comparison = Compare(pair, tolerance, unused),
                 .precision = pair.precision(),
                 .tolerance = tolerance,
                 .sources = sources,
                 .inputs = inputs,
                 .scale_elsewhere = [&] { return largest(reference); },
                 .noise = twins.empty() ? nullptr : &noise})
        .ruling.standing;
  }
};

// A random stage, and a random pattern of errors to add to it.
class RandomStage {
 public:
  RandomStage(uint64_t seed, bool has_twins) : random_(seed) {
    const double size = std::pow(10, Uniform(-8, 8));
    const double offset = Pick(2) == 0 ? 0 : Uniform(1, 300);
    for (size_t i = 0; i < kCells; ++i) trial_.input.push_back(size * (offset + Uniform(-1, 1)));
    const std::array<double (*)(double, double), 3> stages = {
        [](double x, double /*next*/) { return x / 3; },
        [](double x, double next) { return (x / 7) - (next / 7); },
        [](double x, double next) { return (x + (next / 9)) / 11; }};
    const auto stage = stages.at(Pick(stages.size()));
    const auto apply = [&](const Doubles& x, int mode) {
      Doubles y;
      std::fesetround(mode);
      for (size_t i = 0; i < kCells; ++i) y.push_back(stage(x[i], x[(i + 1) % kCells]));
      std::fesetround(FE_TONEAREST);
      return y;
    };
    trial_.reference = apply(trial_.input, FE_TONEAREST);
    if (has_twins) {
      trial_.twins = {apply(Nudged(trial_.input, Nudge::Kind::kPlus), FE_TONEAREST),
                      apply(Nudged(trial_.input, Nudge::Kind::kMinus), FE_TONEAREST),
                      apply(trial_.input, FE_UPWARD), apply(trial_.input, FE_DOWNWARD)};
    }
    const size_t kind = Pick(5);
    for (size_t i = 0; i < kCells; ++i) {
      const std::array shapes = {trial_.reference[i], size, size * Uniform(-1, 1),
                                 i == 99 ? size : 0, i / 20 == 3 ? size : 0};
      pattern_.push_back(shapes.at(kind));
    }
  }

  double Uniform(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }
  size_t Pick(size_t count) { return random_() % count; }

  [[nodiscard]] Trial WithError(double size) const {
    Trial trial = trial_;
    for (size_t i = 0; i < kCells; ++i)
      trial.port.push_back(trial.reference[i] + (size * pattern_[i]));
    return trial;
  }
  Trial WithSomeError() { return WithError(std::pow(10, Uniform(-16, -2))); }

 private:
  std::mt19937_64 random_;
  Trial trial_;
  Doubles pattern_;
};

// 0 for a pass, 1 for no verdict and 2 for a finding.
int Grade(Standing standing) {
  return IsBad(standing) ? 2 : static_cast<int>(standing == Standing::kUnjudged);
}

class Rules : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(WithAndWithoutTwins, Rules, testing::Bool());

TEST_P(Rules, APowerOfTwoChangesNothing) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    RandomStage stage(seed, GetParam());
    const Trial trial = stage.WithSomeError();
    const double factor = std::ldexp(1, static_cast<int>(stage.Uniform(-200, 200)));
    EXPECT_EQ(trial.Judged(), trial.Scaled(factor).Judged()) << seed;
  }
}

TEST_P(Rules, ALargerErrorIsNeverBetter) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const RandomStage stage(seed, GetParam());
    int worst = 0;
    for (int exponent = -56; exponent < 4; exponent += 3) {
      const int grade = Grade(stage.WithError(std::ldexp(1, exponent)).Judged());
      EXPECT_GE(grade, worst) << seed << " at 2^" << exponent;
      worst = grade;
    }
    EXPECT_EQ(worst, 2) << seed;
  }
}

// Two traces cannot show that it is unrelated, so there it may turn a finding into a doubt.
TEST_P(Rules, AnUnrelatedInputExcusesNothing) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    RandomStage stage(seed, GetParam());
    Trial trial = stage.WithSomeError();
    const int alone = Grade(trial.Judged());
    const double size = std::pow(10, stage.Uniform(-12, 12));
    for (size_t i = 0; i < kCells; ++i) trial.unrelated.push_back(size * stage.Uniform(1, 2));
    const int beside = Grade(trial.Judged());
    EXPECT_EQ(GetParam() ? alone : std::min(alone, 1), GetParam() ? beside : std::min(beside, 1))
        << seed;
  }
}

TEST_P(Rules, AToleranceIsNeverOverridden) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    RandomStage stage(seed, GetParam());
    Trial trial = stage.WithSomeError();
    const double rtol = std::pow(10, stage.Uniform(-17, -1));
    trial.tolerance = {.rtol = rtol};
    bool is_within = true;
    for (size_t i = 0; i < kCells; ++i) {
      is_within = is_within && std::abs(trial.port[i] - trial.reference[i]) <=
                                   rtol * std::abs(trial.reference[i]);
    }
    EXPECT_EQ(Grade(trial.Judged()), is_within ? 0 : 2) << seed;
  }
}

TEST_P(Rules, AnUlpInEveryCellPasses) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    Trial trial = RandomStage(seed, GetParam()).WithError(0);
    trial.port = Nudged(trial.reference, Nudge::Kind::kOneUlp);
    EXPECT_EQ(trial.Judged(), Standing::kEquivalent) << seed;
  }
}

TEST(Nudge, MovesAlikeOnEveryTargetAndBothWays) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  Doubles cells = {0, 3, -1e300, HUGE_VAL};
  const size_t fixed = cells.size();
  while (cells.size() < 1001) cells.push_back(std::normal_distribution()(random));
  const Doubles plus = Nudged(cells, Nudge::Kind::kPlus);
  const Doubles minus = Nudged(cells, Nudge::Kind::kMinus);
  for (const Target target : SupportedTargets())
    EXPECT_EQ(Nudged(cells, Nudge::Kind::kPlus, target), plus);
  EXPECT_EQ(Nudged(Times(cells, -1), Nudge::Kind::kPlus), Times(plus, -1));
  int64_t balance = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    const int64_t up = std::bit_cast<int64_t>(plus[i]) - std::bit_cast<int64_t>(cells[i]);
    const int64_t down = std::bit_cast<int64_t>(minus[i]) - std::bit_cast<int64_t>(cells[i]);
    EXPECT_EQ(up * down < 0, i >= fixed);
    for (const int64_t steps : {up, down})
      EXPECT_TRUE(i < fixed ? steps == 0 : std::abs(std::abs(steps) - 4) <= 2);
    balance += up > 0 ? 1 : -1;
  }
  EXPECT_LT(std::abs(balance), 150);
}

TEST(Pooling, FillsAChanceZeroAndKeepsChannelsApart) {
  constexpr size_t kSide = 9;
  std::vector<NoiseCode> codes(kSide * kSide, 100);
  for (size_t row = 0; row < kSide; ++row)
    codes[(row * kSide) + 3] = codes[(row * kSide) + 4] = 900;
  const std::vector<NoiseCode> whole = codes;
  codes[0] = codes[(5 * kSide) + 7] = 0;
  PoolNoise({kSide, kSide}, Order::kRowMajor, codes);
  EXPECT_EQ(codes, whole);
}

}  // namespace
}  // namespace stagescope
