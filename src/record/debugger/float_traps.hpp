#pragma once

// Makes every thread of the process trap on invalid operations, divisions by zero and overflows.
// It works on x86-64, and does nothing elsewhere.
namespace stagescope::float_traps {

// `on_trap` runs in a signal handler, with the code of SIGFPE. The program then goes on as it would
// have, and that kind traps no more until the next Begin.
void Begin(void (*on_trap)(int code));
void End();
// Whether this thread does not trap, though it should.
bool IsSwitchedOff();
// For a thread that may have been inside the recorder, with other flags, when it was told.
void CatchUp();

}  // namespace stagescope::float_traps
