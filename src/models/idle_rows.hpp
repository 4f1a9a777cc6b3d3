#pragma once

#include "models/trial.hpp"

// Rows along the last axis that hold anything and are never read, as those of padding.
namespace stagescope::models {

// The rows that are far off in the faulty arrays, if the port returns the very same results with
// the reference's in their place. `watched` is a pass without isolation.
IdleRows FindIdleRows(const Model& model, const Pass& reference, const Pass& watched,
                      const Trial& trial);

}  // namespace stagescope::models
