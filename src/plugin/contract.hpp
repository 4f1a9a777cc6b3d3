#pragma once

// What wrapped code and the recorder say to each other. docs/architecture.md has the texts that
// describe a routine and a statement.
namespace stagescope::contract {

// Its name changes with anything here, so that a stale build records nothing and says so.
inline constexpr const char* kAttach = "stagescope_attach_2_";

// Each source file has an array of pointers with these entries, which the recorder fills in.
enum Entry : unsigned char {
  kMode,       // Not a function.
  kBegin,      // (routine), while only timing
  kEnter,      // (routine, slots)
  kLeave,      // (routine)
  kUse,        // (routine, slots), of a helper that names globals
  kCut,        // (section)
  kUnwind,     // (), in a handler of exceptions
  kExit,       // ()
  kFork,       // (data, calls_stages)
  kJoin,       // (data)
  kPart,       // ()
  kIteration,  // (depth, number)
  kRead,       // (address, size) -> whether it was never set
  kTest,       // The same, of a value that only decides a branch.
  kWrite,      // (address, statement, is_unset)
  kPoint,      // (address), of a pointer that is about to be set
  kValue,      // (statement, double)
  kCopy,       // (to, from or null, size, statement)
  kAllocated,  // (address, size, is_set)
  kFreed,      // (address)
  kResolve,    // (function) -> its tracked copy, or itself
  kHand,       // (function, address, size or 0 or kSomeReals)
  kDescribed,  // (descriptor, its data before the call)
  kClock,      // (address, size), where the time has been put
  kWhole,      // (double) -> what to hand to rint in its place
  kLaunch,     // (), before work on a CUDA device
  kLost,       // (message)
  kEntries
};

// A statement's text starts with 'A' plus its stagescope_type, or with this for a long double.
inline constexpr char kOtherReal = 'R';

inline constexpr long kSomeReals = -1;

enum Mode : unsigned char { kOff, kTiming, kTracking };

}  // namespace stagescope::contract
