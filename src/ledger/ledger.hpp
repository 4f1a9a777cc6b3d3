#pragma once

#include <array>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "trace/trace.hpp"

namespace stagescope {

// From the best to the worst.
enum class Verdict : uint8_t { kIdentical, kEquivalent, kIncomplete, kSuspect, kWrong };

// Why something was not judged.
struct Gap {
  enum class Kind : uint8_t {
    kCutShort,
    kHalted,  // The program was ended at a finding of --against or --stop-on.
    kMisuse,
    kFailure,  // Of a device or an assertion, or fields that could not be had.
    kMissingRanks,
    kUnread,      // A part of a file.
    kOtherFile,   // One in no format that is read, whose bytes the other side does not have.
    kOtherClock,  // The units of a time differ.
    kNanIsFill,   // In a file, so a NaN that was computed looks like a missing value.
    kIsolated,
    kPortFailed,
    kPrintsOther,   // `name` is the reference's line, and `detail` the port's.
    kWritesOther,   // `name` tells the two files, and `detail` the place in them.
    kWritesUnlike,  // `name` tells two files whose numbers do not pair, and `detail` why.
    kUnrecorded,    // By a filter or --stop-after of the other recording.
    kUnjudgedField,
    kMissingCall,
    kMissingField,
    kFailedCall,
    kOpenCall,
    kAmbiguousCall,
    kUnalignedCall,
    kNoOutput,
    kUnentered,  // Nothing gave a reason.
  };
  Kind kind = Kind::kCutShort;
  bool in_reference = false;  // Which trace the ids below belong to.
  CallId call = kNone;
  CaptureId capture = kNone;
  uint32_t result = kNone;
  uint64_t count = 1;  // How many of the same kind, stage and field it stands for.
  std::string name;
  std::string detail;   // What the trace or the file says.
  CallId position = 0;  // The call of the run at which it belongs, for ordering.
};

// An output that was judged, and whose values in every call would be the same with most bugs.
struct Untested {
  enum class Reason : uint8_t { kZero, kConstant, kUnchanged, kNotFinite };
  CaptureId capture;  // The run's first.
  Reason reason;
};

// An output counts once for each call. Only stages that have outputs count.
struct Coverage {
  uint64_t stages = 0;
  uint64_t stages_judged = 0;
  uint64_t judged = 0;
  uint64_t left_out = 0;
  uint64_t not_judged = 0;
  std::vector<Untested> untested;

  [[nodiscard]] uint64_t outputs() const { return judged + left_out + not_judged; }
};

struct Account {
  Verdict verdict = Verdict::kIncomplete;
  std::vector<Gap> gaps;  // The first of each kind, stage and field, in order.
  Coverage coverage;

  [[nodiscard]] bool passes() const { return verdict <= Verdict::kEquivalent; }
  [[nodiscard]] int exit_status() const { return passes() ? 0 : 1; }
};

// What became of every call and field of one trace or two. Each is not judged until it is entered
// as judged, or as left out at the user's request; so a path that forgets something cannot pass.
class Ledger {
 public:
  // It enters the faults that the recordings have in themselves. `reference` may be null.
  Ledger(const Trace* reference, const Trace& run, const Filter& filter);

  // The call took place as it should. One that failed or never ended is a gap all the same.
  void JudgeCall(bool in_reference, CallId call, CallId position);
  // `reference` is kNone if there is none. With kIncomplete the field stays not judged.
  void JudgeField(CaptureId reference, CaptureId run, Verdict verdict);
  void LeaveOutCall(bool in_reference, CallId call);  // With its fields.
  void LeaveOutField(bool in_reference, CaptureId capture);
  // It has no partner, and all that depends on it has. It does not count as an output.
  void CoverField(bool in_reference, CaptureId capture);
  void Add(Gap gap);

  // Without `needs_output`, judged inputs are enough for a pass.
  Account Close(bool needs_output) &&;

 private:
  enum class Entry : uint8_t { kNotJudged, kJudged, kLeftOut, kCovered };
  struct Book {
    const Trace* trace;
    std::vector<Entry> calls;
    std::vector<Entry> captures;
  };

  void AddFaultsOf(bool in_reference, const Filter& filter);
  void RequireReasons();
  [[nodiscard]] Coverage Count() const;

  std::array<Book, 2> books_;  // The run's, and the reference's.
  Verdict worst_ = Verdict::kIdentical;
  std::vector<Gap> gaps_;
  std::map<std::tuple<Gap::Kind, bool, uint32_t, std::string, std::string>, size_t> known_;
};

}  // namespace stagescope
