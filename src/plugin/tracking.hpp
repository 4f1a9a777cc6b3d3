#pragma once

#include "plugin/choice.hpp"

namespace stagescope::plugin {

// Makes the copy of a routine report what it reads, writes, allocates and assigns.
void Track(const Routine& routine, const Routines& routines, tree table);

}  // namespace stagescope::plugin
