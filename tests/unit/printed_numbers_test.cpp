#include "verdict/printed_numbers.hpp"

#include <gtest/gtest.h>

namespace stagescope {
namespace {

// The port's line that differs, or nothing. By default a twin prints what the reference does.
std::string OtherLine(const std::string& reference, const std::string& port,
                      const std::string& twin = "", double epsilon = 0x1p-52) {
  const auto lines =
      CompareTexts({reference, port, {twin.empty() ? reference : twin}}, {epsilon}, false).port;
  return lines ? lines->shown : "";
}

TEST(PrintedNumbers, AnotherValueIsFoundWhateverItsFormatOrWording) {
  EXPECT_EQ(OtherLine("step 1\n Mass =  1.2345D+03\n", "mass: 1244.5\n"), "mass: 1244.5");
  EXPECT_EQ(OtherLine("energy 2.7182\nmass 3.1415", "E=2.7182\nM=3.2415."), "M=3.2415.");
  EXPECT_EQ(OtherLine("t 0.50 mean 3.1415", "t 0.5 mean -nan"), "t 0.5 mean -nan");
  EXPECT_EQ(OtherLine("a 1.234e-300", "a 1.334e-300\nextra 7.77"), "a 1.334e-300");
}

TEST(PrintedNumbers, FormatsOrderAndRoundingAreNoDifference) {
  EXPECT_EQ(OtherLine("mass 1234.5678901234567", "mass 1234.57"), "");
  EXPECT_EQ(OtherLine("mass 0.99999999", "mass 1.0"), "");
  EXPECT_EQ(OtherLine("block 1.111\nblock 2.222", "block 2.222\nblock 1.111"), "");
  EXPECT_EQ(OtherLine("sum 1.0000000000", "sum 1.0000000100", "sum 1.0000000010"), "");
  EXPECT_EQ(OtherLine("sum 1.2345678", "sum 1.2345001", "", 0x1p-23), "");
}

TEST(PrintedNumbers, AWholeNumberWithoutItsPointKeepsATableInStep) {
  EXPECT_EQ(OtherLine("0.000 1.250\n1.000 2.125\n", "0 1.25\n1 2.125\n"), "");
  EXPECT_EQ(OtherLine("0.000 1.250\n1.000 2.125\n", "0 1.25\n1 2.425\n"), "1 2.425");
  EXPECT_EQ(OtherLine("0.000 1.250\n1.000 0.125\n", "0 1.25\n1 0\n"), "1 0");
}

TEST(PrintedNumbers, AWrongCellIsNotExcusedByItsMirrorImage) {
  EXPECT_EQ(OtherLine("1.250\n2.125\n1.250\n", "1.250\n2.125\n1.750\n"), "1.750");
}

TEST(PrintedNumbers, ATableMayGainAHeadingButNotAColumnNorLoseARowOrTurn) {
  const auto against = [](const char* port) {
    return CompareTexts({"1.25 2.25\n3.25 4.25\n", port}, {}, true);
  };
  const TextComparison headed = against("0.0 0.0\n1.25 2.25\n3.25 4.25\n");
  EXPECT_FALSE(headed.reference || headed.is_rearranged);
  EXPECT_TRUE(against("0.5 1.25 2.25\n1.5 3.25 4.25\n").is_rearranged);
  EXPECT_EQ(against("1.25 2.25\n").reference.value_or(TextComparison::Number()).line, 2);
  EXPECT_TRUE(against("1.25 3.25\n2.25 4.25\n").is_rearranged);
  EXPECT_FALSE(CompareTexts({"mass 1.25\nmass 2.25\n", "done\n"}, {}, true).reference);
}

TEST(PrintedNumbers, TimesResiduesCountsAndVersionsAreNotCompared) {
  EXPECT_EQ(OtherLine("took 0.1234 s", "took 90.5678 s", "took 0.1377 s"), "");
  EXPECT_EQ(OtherLine("took 0.01 s", "took 0.25 s"), "");
  EXPECT_EQ(OtherLine("drift 1.234e-16", "drift 9.876e-13", "drift -2.000e-16"), "");
  EXPECT_EQ(OtherLine("on 1234 threads, gcc 12.2.0 x86_64", "on 8 threads, gcc 13.1.0 x86_64"), "");
}

}  // namespace
}  // namespace stagescope
