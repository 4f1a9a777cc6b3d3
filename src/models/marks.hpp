#pragma once

#include "models/pass.hpp"
#include "record/perturbation/live_hook.hpp"

namespace stagescope::models {

// For the recorder to listen with, so that marked stages are layers of `pass`. One pass at a time.
// Marked inputs may be constants or weights, so only outputs are replaced.
const LiveHook* HookForMarks(Pass& pass);

}  // namespace stagescope::models
