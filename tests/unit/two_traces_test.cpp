// Rounding against bugs, from two plain traces.
#include <numbers>
#include <numeric>

#include "programs.hpp"

namespace stagescope::tests {
namespace {

// One call with the output y.
Judgement OneStage(const Arrays& inputs, const Cells& reference, const Cells& run,
                   ElementType type = kFloat64, const Arrays& run_inputs = {}) {
  return Compared({inputs, {{"y", reference, type}}},
                  {run_inputs.empty() ? inputs : run_inputs, {{"y", run, type}}});
}

// A field that one stage updates call after call.
Program Iterated(Cells u, ElementType type, int steps,
                 const std::function<Cells(const Cells&, int)>& update) {
  Program program;
  u = Rounded(u, type);
  for (int step = 0; step < steps; ++step) {
    const Cells next = Rounded(update(u, step), type);
    program.Run("step", {{"u", u, type}}, {{"u", next, type}});
    u = next;
  }
  return program;
}

TEST(TwoTraces, ThereIsNoAbsoluteTolerance) {
  for (const double size : {1e-300, 1e-9, 1.0, 1e9, 1e300}) {
    const Cells x = Normal(200) * size;
    EXPECT_EQ(OneStage({{"x", x}}, x, Jostled(x, kFloat64, 4)).verdict, "equivalent") << size;
    EXPECT_EQ(OneStage({{"x", x}}, x, x * (1 + 1e-9)).verdict, "suspect") << size;
    EXPECT_TRUE(OneStage({{"x", x}}, {0, size}, {1e-16 * size, size}).passes()) << size;
  }
}

TEST(TwoTraces, ALargeInputDoesNotHideABugInASmallOutput) {
  const Cells y = 1e-9 * Normal(200, 1);
  for (const ElementType type : {kFloat32, kFloat64}) {
    for (const Cells& bug : std::vector<Cells>{0.0 * y, -y, 1.01 * y, Changed(y, 0, 5)})
      EXPECT_EQ(OneStage({{"p", 1e5 + Normal(200), type}}, y, bug, type).verdict, "suspect");
  }
}

TEST(TwoTraces, CancellationInABalancedStateIsNoAlarm) {
  const Cells flux = 1e5 + (1e-3 * Normal(300));
  const auto result = OneStage({{"f", flux}}, Differences(flux), Differences(Jostled(flux)),
                               kFloat64, {{"f", Jostled(flux)}});
  EXPECT_EQ(result.verdict, "equivalent");
  EXPECT_TRUE(result.Says("cancellation"));
}

TEST(TwoTraces, NoiseThatRivalsTheSignalIsNeitherAPassNorAnAlarm) {
  const Cells flux = Rounded(1e5 + (0.02 * Normal(300)), kFloat32);
  const Cells other = Jostled(flux, kFloat32);
  const auto result = OneStage({{"f", flux, kFloat32}}, Differences(flux), Differences(other),
                               kFloat32, {{"f", other, kFloat32}});
  EXPECT_EQ(result.verdict, "incomplete");
  EXPECT_TRUE(result.Says("cannot tell"));
}

TEST(TwoTraces, ALaplacianOnAFineGrid) {
  const Cells u = std::sin(Ramp(4001, 0, 2 * std::numbers::pi / 4000));
  const auto laplacian = [](const Cells& of) -> Cells {
    return Differences(Differences(of)) * 16e6;
  };
  EXPECT_EQ(OneStage({{"u", u}}, laplacian(u), laplacian(Jostled(u)), kFloat64, {{"u", Jostled(u)}})
                .verdict,
            "equivalent");
  EXPECT_EQ(OneStage({{"u", u}}, laplacian(u), laplacian(u) * (1 + 1e-10)).verdict, "suspect");
}

TEST(TwoTraces, AReferenceOfZerosBorrowsAScale) {
  const Cells x = Normal(50);
  const Cells zeros(50);
  EXPECT_EQ(OneStage({{"x", x}}, zeros, 1e-16 * x).verdict, "equivalent");
  EXPECT_EQ(OneStage({{"x", x}}, zeros, 1e-9 * x).verdict, "suspect");
  EXPECT_EQ(OneStage({}, zeros, 1e-16 * x).verdict, "suspect");
  EXPECT_TRUE(Compared(Program({}, {{"y", zeros}}).Run("stage", {}, {{"y", x}}),
                       Program({}, {{"y", 1e-16 * x}}).Run("stage", {}, {{"y", x}}))
                  .passes());
}

TEST(TwoTraces, AnUndeclaredFillValueDoesNotSetTheScale) {
  for (const ElementType type : {kFloat32, kFloat64}) {
    for (const double sentinel : {-9999.0, -1e9, 1e20}) {
      const Cells x = Rounded(Normal(100), type);
      const auto filled = [&](const Cells& cells) { return Changed(cells, sentinel, 0, 10); };
      EXPECT_FALSE(OneStage({}, filled(x), filled(Changed(x, x[50] + 0.5, 50)), type).passes());
      EXPECT_TRUE(OneStage({}, filled(x), filled(Jostled(x, type)), type).passes());
    }
  }
}

TEST(TwoTraces, GarbageInAHaloDoesNotSetTheScale) {
  const Cells x = Changed(Normal(90'000), 1e30, 0, 2, 89'999);
  const auto program = [](const Cells& cells) {
    return Program({}, {{.name = "y", .cells = cells, .halo = 1}});
  };
  EXPECT_EQ(Compared(program(x), program(Changed(x, x[60'000] + 1e-6, 60'000))).worst,
            Index{60'000});
}

TEST(TwoTraces, AHaloThatLeavesNoInteriorIsNoPass) {
  const auto program = [](double factor) {
    return Program({{"x", {1.0}}}, {{.name = "y", .cells = factor * Normal(4), .halo = 2}});
  };
  EXPECT_EQ(Compared(program(1), program(2)).verdict, "incomplete");
}

TEST(TwoTraces, FlushedSubnormalsAreNoiseAndNegatedOnesAreNot) {
  const Cells tiny = {1e-40, -3e-41, 0};
  EXPECT_EQ(OneStage({}, tiny, Cells(3), kFloat32).verdict, "equivalent");
  EXPECT_EQ(OneStage({}, tiny, -tiny, kFloat32).verdict, "suspect");
}

TEST(TwoTraces, EachSideMayHaveItsOwnFillValue) {
  const auto program = [](double fill) {
    return Program({}, {{.name = "y", .cells = {1, fill}, .fill = fill}});
  };
  EXPECT_EQ(Compared(program(-999), program(NAN)).verdict, "equivalent");
  EXPECT_EQ(Compared(program(-999), program(1e20)).verdict, "equivalent");
}

TEST(TwoTraces, UnequalShapesAreWrong) {
  const auto result = Compared({{}, {{"y", Cells(6), kFloat64, {2, 3}}}},
                               {{}, {{"y", Cells(6), kFloat64, {3, 2}}}});
  EXPECT_EQ(result.verdict, "wrong");
  EXPECT_EQ(result.causes, Texts{"shape"});
}

TEST(TwoTraces, ASmallUpdateIntoASecondBuffer) {
  const Cells u = Rounded(288.0 + Normal(200), kFloat32);
  const Cells tendency(0.02, 200);
  for (const double factor : {0.0, -1.0, 0.5}) {
    EXPECT_EQ(OneStage({{"u", u, kFloat32}, {"t", tendency, kFloat32}}, u + tendency,
                       u + (factor * tendency), kFloat32)
                  .verdict,
              "suspect");
  }
}

TEST(TwoTraces, ABiasTooSmallForAnyOneCallIsNoPass) {
  const auto decay = [](float factor) {
    return Iterated(2.0 + (Normal(50) / 9.0), kFloat32, 300,
                    [=](const Cells& u, int) -> Cells { return u * double{factor}; });
  };
  const auto result = Compared(decay(0.99F), decay(0.99001F));
  EXPECT_EQ(result.verdict, "incomplete");
  EXPECT_TRUE(result.Says("cannot tell"));
}

TEST(TwoTraces, AnUnrelatedLargeInputExcusesNothing) {
  const Cells q = 1e-3 * Normal(200);
  const Arrays inputs = {{"q", q, kFloat32}, {"p", 1e5 + Normal(200, 1), kFloat32}};
  EXPECT_FALSE(OneStage(inputs, q, q + (q.cshift(1) / 100.0), kFloat32).passes());
  EXPECT_FALSE(OneStage(inputs, Cells(200), std::abs(q) * 10.0, kFloat32).passes());
}

TEST(TwoTraces, AnUlpInACoarserInputHidesNothingInAFinerOutput) {
  const Cells x = Normal(200);
  const Cells mask = Rounded(Normal(200, 1), kFloat32);
  for (const double error : {1e-4, 1e-6}) {
    EXPECT_FALSE(OneStage({{"mask", mask, kFloat32}}, x, x * (1.0 + (error * Normal(200, 2))),
                          kFloat64, {{"mask", Jostled(mask, kFloat32), kFloat32}})
                     .passes());
  }
}

TEST(TwoTraces, ErrorsThatEachPassCannotCompound) {
  for (const ElementType type : {kFloat32, kFloat64}) {
    const auto chain = [&](double growth) {
      return Iterated(2.0 + (Normal(200) / 9.0), type, 12, [&](const Cells& u, int step) -> Cells {
        const Cells error = growth * Traits(type).epsilon * std::pow(30.0, step) *
                            Normal(200, static_cast<uint64_t>(step) + 1);
        return u + error.apply([](double each) { return std::clamp(each, -0.02, 0.02); });
      });
    };
    EXPECT_FALSE(Compared(chain(0), chain(1)).passes());
  }
}

TEST(TwoTraces, AFieldThatIsOnlyTheRemainderOfACancellation) {
  const auto near_half = [](uint64_t seed) -> Cells {
    return 0.5 + (std::abs(Normal(400, seed)) / 9.0);
  };
  const Cells a = near_half(0);
  const Cells b = near_half(1);
  const Cells c = near_half(2);
  const Cells sum = a + (b + c);
  EXPECT_EQ(
      OneStage({{"a", a}, {"b", b}, {"c", c}}, ((a + b) + c) - sum, ((a + c) + b) - sum).verdict,
      "incomplete");
}

TEST(TwoTraces, TheOrderOfALongSum) {
  const auto in = [](const Cells& cells, auto zero) {
    return Cells{static_cast<double>(std::accumulate(std::begin(cells), std::end(cells), zero))};
  };
  const Cells tenths(0.1, 1'000'000);
  const Cells sizes = std::abs(Normal(1'000'000));
  EXPECT_EQ(OneStage({{"x", tenths}}, in(tenths, 0.0L), in(tenths, 0.0)).verdict, "incomplete");
  EXPECT_EQ(OneStage({{"x", sizes}}, in(sizes, 0.0L), in(sizes, 0.0)).verdict, "equivalent");
  EXPECT_EQ(OneStage({{"x", tenths}}, in(tenths, 0.0L), in(tenths, -0.1L)).verdict, "suspect");
}

TEST(TwoTraces, AMaskThatWasAddedDoesNotSetTheScale) {
  const Cells scores = Normal(100) / 9.0;
  const Cells mask = Changed(Cells(100), -1e4, 0, 40);
  const Cells masked = Rounded(scores + mask, kFloat32);
  EXPECT_FALSE(OneStage({}, masked, (8.0 * scores) + mask, kFloat32).passes());
  EXPECT_TRUE(OneStage({}, masked, Jostled(masked, kFloat32), kFloat32).passes());
}

TEST(TwoTraces, AZeroedHalfPrecisionOutputIsNotExcusedByLargerCalls) {
  const auto program = [](double last) {
    const Arrays inputs = {{"x", Normal(64), kFloat16}};
    Program calls(inputs, {{"y", Normal(64, 1), kFloat16}});
    calls.Run("stage", inputs, {{"y", last * Normal(64, 1), kFloat16}});
    return calls;
  };
  EXPECT_EQ(Compared(program(0.002), program(0)).verdict, "suspect");
}

TEST(TwoTraces, ChaosEndsUnjudgedAndNeverAsAnAlarm) {
  const auto logistic = [](const Cells& start) {
    return Iterated(start, kFloat64, 120,
                    [](const Cells& x, int) -> Cells { return 3.9 * x * (1.0 - x); });
  };
  const Cells start = Ramp(40, 0.1, 0.7 / 39);
  EXPECT_EQ(Compared(logistic(start), logistic(Jostled(start))).verdict, "incomplete");
}

}  // namespace
}  // namespace stagescope::tests
