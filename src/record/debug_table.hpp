#pragma once

#include <cstdint>

#include "record/open_call.hpp"

// What gdb/stagescope_gdb/recorder.py reads, in a stopped program or in its core.
namespace stagescope {

enum class DebugReason : uint64_t {
  kChosen = 1,
  kEntry = 2,
  kField = 3,
  kExit = 4,
  kTrap = 5,
  kFailedCheck = 6,
  kStatement = 7
};

// The detail of an exit: how the call ended, and where --trap-fp could not look.
enum ExitDetail : uint8_t { kFailed = 1, kTrapsSwitchedOff = 2, kForked = 4, kUsedDevice = 8 };

// Calls the function that gdb has a breakpoint on. It is safe in a signal handler.
void StopInDebugger(DebugReason reason, const OpenCall& call, uint64_t detail = 0);
// Likewise, for a failed check, which belongs to no call.
void TellDebuggerOfFailedCheck();
// Likewise, just after the assignment of --statement.
void StopAtStatement(double value);
// Whether gdb has asked for the next entry of any call. It is true only once.
bool DebuggerFollowsNext();

}  // namespace stagescope
