#include "locate/parting.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

namespace stagescope {
namespace {

constexpr double kRight = std::numbers::pi;
constexpr double kOther = std::numbers::e * 100;

// Each line assigns one variable in a register, from those of the lines that it names.
History Assigning(const std::vector<std::pair<double, std::string>>& lines) {
  StatementLog log;
  for (const auto& [value, operands] : lines) {
    const std::string line = std::to_string(log.texts.size() + 1);
    log.steps.push_back({.value = value,
                         .statement = static_cast<uint32_t>(log.texts.size()),
                         .kind = Step::Kind::kScalar});
    log.texts.push_back(
        std::string(1, static_cast<char>('A' + static_cast<int>(ElementType::kFloat64))) + "\t\tv" +
        line + "\t" + line + "\ta.c\tf\t" + operands + "\t");
  }
  return {log, std::identity(), History::Reach::kRun};
}

// From the port's last value. 0 if there is none.
uint32_t PartingLine(const History& reference, const History& port) {
  const auto parting = FindParting(
      reference, port, {{{reference.assignments.back().value}, {port.assignments.back().value}}},
      0x1p-52);
  return parting ? parting->statement.port.line : 0;
}

const History& RightRun() {
  static const History run = Assigning({{kRight, ""},
                                        {std::sqrt(kRight), "v1"},
                                        {std::exp(kRight), "v2"},
                                        {std::tan(kOther), "v3"}});
  return run;
}

TEST(Parting, AValueOfThePortsOwnIsRightIfItLeadsToASharedOne) {
  const double own = std::log(kOther);
  EXPECT_EQ(PartingLine(RightRun(), Assigning({{kRight, ""},
                                               {own, "v1"},
                                               {std::sqrt(kRight), "v2"},
                                               {kOther, "v2 v3"},
                                               {std::sin(kOther), "v4"}})),
            4);
  // A condition decides, and shows nothing right.
  EXPECT_EQ(PartingLine(RightRun(), Assigning({{kRight, ""},
                                               {own, "v1"},
                                               {std::sqrt(kRight), "v1 ?v2"},
                                               {kOther, "v2 v3"},
                                               {std::sin(kOther), "v4"}})),
            2);
}

TEST(Parting, ALimitThatBothReachShowsNothingRight) {
  const History reference = Assigning({{kRight, ""}, {0.45, "v1"}, {std::exp(kRight), "v1"}});
  EXPECT_EQ(
      PartingLine(reference, Assigning({{kOther, ""}, {0.45, "v1"}, {std::sin(kOther), "v1"}})), 1);
}

TEST(Parting, NamedConstantsAndOtherSignsAreNotBlamedFirst) {
  EXPECT_EQ(
      PartingLine(RightRun(), Assigning({{0.98, ""}, {-std::sqrt(kRight), ""}, {kOther, "v1 v2"}})),
      3);
}

TEST(Parting, OfTwoValuesOfItsOwnTheOneNearTheReferencesIsBlamed) {
  EXPECT_EQ(PartingLine(RightRun(), Assigning({{kRight, ""},
                                               {kOther, "v1"},
                                               {std::sqrt(kRight) * 1.1, "v1"},
                                               {std::sin(kOther), "v2 v3"}})),
            3);
}

TEST(Parting, ANumberThatTheReferenceHasTooHasNoStatement) {
  EXPECT_EQ(PartingLine(RightRun(), Assigning({{kRight, ""}, {std::sqrt(kRight), "v1"}})), 0);
}

}  // namespace
}  // namespace stagescope
