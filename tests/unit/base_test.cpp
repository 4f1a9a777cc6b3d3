#include <gtest/gtest.h>

#include <cmath>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/filter.hpp"
#include "base/parallel.hpp"
#include "base/selector.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

TEST(Selector, ReadsBackWhatItPrints) {
  const CallSelector written{"a#b@c\\d\n/é", 7, {{"k=,", "v@\x1b"}, {"rank", "3"}}};
  const CallSelector read = CallSelector::Parse(written.Text());
  EXPECT_EQ(read.path, written.path);
  EXPECT_EQ(read.number, 7);
  ASSERT_EQ(read.conditions.size(), 2);
  EXPECT_EQ(read.conditions[0].key + read.conditions[0].value, "k=,v@\x1b");
}

TEST(Selector, RefusesWhatIsNotOne) {
  for (const char* text : {"", "#1", "a#", "a#-1", "a#1#2", "a@", "a@step", "a@=1"}) {
    EXPECT_THROW(CallSelector::Parse(text), Error) << text;
  }
}

TEST(Filter, StagePatternsMatchWholeNamesAndWhatIsInside) {
  for (const char* pattern : {"b", "a/b", "b/c", "a", "?", "a*c", "*"}) {
    EXPECT_TRUE(StagePatternMatches(pattern, "a/b/c")) << pattern;
  }
  for (const char* pattern : {"ab", "a/c", "flu", "\\*"}) {
    EXPECT_FALSE(StagePatternMatches(pattern, "a/b/flux")) << pattern;
  }
}

TEST(Filter, RangesFollowPythonSlices) {
  const NumberSet set("2,10:16:3,20:", "--calls");
  std::vector<uint64_t> kept;
  for (uint64_t number = 0; number < 22; ++number) {
    if (set.Keeps(number)) kept.push_back(number);
  }
  EXPECT_EQ(kept, (std::vector<uint64_t>{2, 10, 13, 20, 21}));
  for (const char* text : {"a", "3:3", "::0", "1:2:3:4", "1,", "-1"}) {
    EXPECT_THROW(NumberSet(text, "--calls"), Error) << text;
  }
}

TEST(Text, ControlCharactersAndBadUtf8AreEscaped) {
  EXPECT_EQ(Printable("é\x1b[2J\xff\xc2\x9b"), R"(é\x1b[2J\xff\xc2\x9b)");
}

TEST(Text, ByteSizes) {
  EXPECT_EQ(ParseByteSize("1.5 GB"), 1'500'000'000);
  EXPECT_EQ(ParseByteSize("2MiB"), 2 << 20);
  EXPECT_EQ(ParseByteSize("4096"), 4096);
  for (const char* text : {"", "MB", "-1", "1e30", "5iB", "nan"}) {
    EXPECT_FALSE(ParseByteSize(text)) << text;
  }
}

TEST(Value, EveryHalfRoundsToItself) {
  for (const ElementType type : {ElementType::kFloat16, ElementType::kBfloat16}) {
    for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
      const Value half = Value::Load(type, &bits);
      if (std::isnan(half.Real())) continue;
      ASSERT_EQ(Value::Nearest(type, half.Real()), half) << bits;
    }
  }
  EXPECT_EQ(Float16ToFloat(0x3555), 0.333251953125F);
  EXPECT_EQ(Float16ToFloat(0x8001), -0x1p-24F);
}

TEST(ParallelFor, RethrowsTheEarliestFailure) {
  try {
    ParallelFor(1000, [](size_t i) {
      if (i >= 500) throw Error(std::to_string(i));
    });
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "500");
  }
}

}  // namespace
}  // namespace stagescope
