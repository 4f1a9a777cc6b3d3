#pragma once

#include "models/trial.hpp"

namespace stagescope::models {

// Adds to each finding what differs in the parameters of its layer. They explain a fault, and are
// none in themselves: two right models may hold them in other forms.
void ExplainByParameters(const std::array<Model, 2>& models, const Pass& reference, Trial& trial);

}  // namespace stagescope::models
