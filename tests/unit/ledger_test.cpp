#include "ledger/ledger.hpp"

#include <gtest/gtest.h>

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/recent_map.hpp"
#include "trace/memory_trace.hpp"

namespace stagescope {
namespace {

// Two calls, each with an input and an output.
class LedgerTest : public testing::Test {
 protected:
  LedgerTest() {
    for (const char* stage : {"first", "second"}) {
      const CallId call = memory_.AddCall(stage, {}, {});
      for (const Side side : {Side::kInput, Side::kOutput}) {
        memory_.AddCapture({.call = call, .side = side}, {.name = "u"},
                           reinterpret_cast<const std::byte*>(&value_));
      }
    }
  }

  // Enters everything as identical, but for the step of that number.
  Ledger AllBut(int forgotten) {
    Ledger ledger(&memory_.trace(), memory_.trace(), Filter());
    int step = 0;
    for (const bool in_reference : {false, true}) {
      for (const CallId call : {0U, 1U}) {
        if (step++ != forgotten) ledger.JudgeCall(in_reference, call, call);
      }
    }
    for (CaptureId id = 0; id < 4; ++id) {
      if (step++ != forgotten) ledger.JudgeField(id, id, Verdict::kIdentical);
    }
    return ledger;
  }

  double value_ = 1;
  MemoryTrace memory_;
};

TEST_F(LedgerTest, PassesWhenAllIsEntered) {
  const Account account = AllBut(-1).Close(true);
  EXPECT_EQ(account.verdict, Verdict::kIdentical);
  EXPECT_EQ(account.exit_status(), 0);
  EXPECT_EQ(account.coverage.judged, 2U);
  EXPECT_EQ(account.coverage.outputs(), 2U);
}

TEST_F(LedgerTest, WhateverIsForgottenPreventsAPass) {
  for (int forgotten = 0; forgotten < 8; ++forgotten) {
    const Account account = AllBut(forgotten).Close(true);
    EXPECT_EQ(account.verdict, Verdict::kIncomplete) << forgotten;
    EXPECT_EQ(account.exit_status(), 1);
    ASSERT_EQ(account.gaps.size(), 1U);
    EXPECT_EQ(account.gaps[0].kind, Gap::Kind::kUnentered);
  }
}

TEST_F(LedgerTest, AFindingOutranksAGap) {
  Ledger ledger = AllBut(0);
  ledger.JudgeField(3, 3, Verdict::kSuspect);
  EXPECT_EQ(std::move(ledger).Close(true).verdict, Verdict::kSuspect);
}

TEST_F(LedgerTest, LeavingOutEverythingIsNoPass) {
  for (const CallId calls : {1U, 2U}) {
    Ledger ledger = AllBut(-1);
    for (CallId call = 0; call < calls; ++call) {
      ledger.LeaveOutCall(false, call);
      ledger.LeaveOutCall(true, call);
    }
    const Account account = std::move(ledger).Close(false);
    EXPECT_EQ(account.passes(), calls == 1);
    EXPECT_EQ(account.coverage.left_out, calls);
  }
}

TEST_F(LedgerTest, ATraceRefusesWhatCitesNothing) {
  Trace& trace = memory_.trace();
  EXPECT_THROW(trace.AddCall({.stage = 2}), Error);
  EXPECT_THROW(trace.AddCall({.parent = 2}), Error);
  EXPECT_THROW(trace.AddCapture({.call = 2}), Error);
  trace.AddCapture({.call = 0});
  EXPECT_EQ(trace.CapturesOf(0), (std::vector<CaptureId>{0, 1, 4}));
}

TEST(EnumWords, ComeFromTheNames) {
  EXPECT_EQ(WordOf(Untested::Reason::kNotFinite), "not-finite");
  EXPECT_EQ(FromWord<Verdict>("wrong"), Verdict::kWrong);
  EXPECT_EQ(FromWord<Verdict>("right"), std::nullopt);
}

TEST(RecentMap, KeepsWhatIsInUseAndForgetsTheRest) {
  RecentMap<int, int, std::hash<int>, 8> map;
  map.At(-1) = 7;
  for (int key = 0; key < 100; ++key) {
    map.At(key) = key + 1;
    EXPECT_EQ(map.At(-1), 7);
  }
  EXPECT_EQ(map.At(93), 94);
  EXPECT_EQ(map.At(50), 0);
}

}  // namespace
}  // namespace stagescope
