#pragma once

namespace stagescope {

// Ends the program without losing what it has printed. `flush` may be null.
[[noreturn]] void StopProgram(int status, void (*flush)());

}  // namespace stagescope
