#pragma once

namespace stagescope {

// Reads from the environment whether this process is a twin that rounds upward or downward.
void LearnTwinRounding();
// If it is, the first call gives all its threads that mode, for good. Not before the first stage,
// since interpreters and libraries probe the arithmetic as they load.
void StartTwinRounding();
// In such a twin, the nearest whole number; else the number itself.
double WholeInTwin(double number);

}  // namespace stagescope
