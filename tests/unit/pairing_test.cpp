// Which calls pair, and what the filters of a comparison leave out.
#include "base/error.hpp"
#include "programs.hpp"

namespace stagescope::tests {
namespace {

using MetaOfStep = std::function<std::vector<MetaItem>(int64_t)>;

std::vector<MetaItem> Numbered(int64_t step) { return {{"step", step}}; }
std::vector<MetaItem> Unnumbered(int64_t /*step*/) { return {}; }

Program Steps(const std::vector<int64_t>& numbers, const MetaOfStep& meta = Numbered,
              int64_t bad = -1) {
  Program program;
  for (const int64_t step : numbers) {
    const Cells u = Normal(6, static_cast<uint64_t>(step));
    program.Run("step", {}, {}, meta(step))
        .Run("step/flux", {{"u", u}},
             {{"f", (2.0 * u) + (step == bad ? 1.0 : 0.0)}, {"g", 3.0 * u}})
        .Run("step/source", {{"u", u}}, {{"s", u * u}});
  }
  return program;
}

DiffOptions Filtered(const char* name, const char* value) {
  return {.filter = FilterTextOf({{name, value}})};
}

TEST(Pairing, ChildrenPairInsideTheirParentsAfterAMissingCall) {
  const Judgement result = Compared(Steps({0, 1, 2, 3, 4}), Steps({0, 1, 3, 4}, Numbered, 4));
  EXPECT_EQ(result.findings, Texts{"step/flux#3 output f"});
  EXPECT_EQ(result.gaps, Texts{"step#2"});
}

TEST(Pairing, AMissingParentWithoutMetaValuesIsFoundByItsContents) {
  const Judgement result =
      Compared(Steps({0, 1, 2, 3, 4}, Unnumbered), Steps({0, 1, 3, 4}, Unnumbered));
  EXPECT_EQ(result.verdict, "incomplete");
  EXPECT_EQ(result.gaps, Texts{"step#2"});
}

TEST(Pairing, CommonLeavesOutWhatOneSideLacks) {
  Program reference({}, {{"x", {1.0}}, {"y", {2.0}}});
  reference.Run("more", {}, {{"x", {3.0}}});
  const Program run({}, {{"x", {1.0}}});
  EXPECT_EQ(Compared(reference, run).gaps, (Texts{"stage#0 y", "more#0"}));
  EXPECT_EQ(Compared(reference, run, {.common_only = true}).verdict, "identical");
}

TEST(Pairing, MetaValuesThatAreRoundedOrAbsentStillPair) {
  const std::vector<int64_t> all = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  using Meta = std::vector<MetaItem>;
  const Program reference =
      Steps(all, [](int64_t i) { return Meta{{"time", static_cast<double>(i) / 10}}; });
  for (const MetaOfStep& meta : std::vector<MetaOfStep>{
           [](int64_t i) { return Meta{{"time", double{0.1F * static_cast<float>(i)}}}; },
           [](int64_t i) {
             return Meta{{"time", 0.1 * static_cast<double>(i)}, {"only_here", true}};
           },
           Unnumbered}) {
    EXPECT_EQ(Compared(reference, Steps(all, meta)).verdict, "identical");
  }
}

TEST(Pairing, TimesAStepApartDoNotPairHoweverLargeTheyAre) {
  const auto meta = [](int64_t i) {
    return std::vector<MetaItem>{{"t", 1.7e9 + (60 * static_cast<double>(i)) + 0.5}};
  };
  const Judgement result = Compared(Steps({0, 1, 2, 3}, meta), Steps({1, 2, 3, 4}, meta));
  EXPECT_EQ(result.verdict, "incomplete");
  EXPECT_EQ(result.gaps.size(), 2U);
}

TEST(Pairing, FiltersLeaveOutWhatTheyName) {
  const Program reference = Steps({0, 1, 2, 3, 4});
  const Program run = Steps({0, 1, 2, 3, 4}, Numbered, 3);
  for (const auto& [name, value] :
       {std::pair{"stage", "source"}, {"field", "g"}, {"calls", "0:3,4"}})
    EXPECT_EQ(Compared(reference, run, Filtered(name, value)).verdict, "identical");
  for (const auto& [name, value] :
       {std::pair{"stage", "step"}, {"field", "f"}, {"calls", "3"}, {"rank", "0"}}) {
    EXPECT_EQ(Compared(reference, run, Filtered(name, value)).findings,
              Texts{"step/flux#3 output f"});
  }
  EXPECT_THROW(Compared(reference, run, Filtered("rank", "1")), Error);
}

TEST(Pairing, AFilterCannotTurnAnInheritedErrorIntoAPass) {
  const auto program = [](double factor) {
    const Cells x = factor * Normal(5);
    Program calls({}, {{"x", x}});
    calls.Run("second", {{"x", x}}, {{"y", x + 1.0}});
    return calls;
  };
  EXPECT_EQ(Compared(program(1), program(2), Filtered("field", "y")).findings,
            Texts{"second#0 output y"});
  EXPECT_EQ(Compared(program(1), program(2), Filtered("stage", "second")).findings,
            Texts{"second#0 input x"});
}

}  // namespace
}  // namespace stagescope::tests
