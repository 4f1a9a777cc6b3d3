#pragma once

#include <string_view>

#include "compare/field_pair.hpp"

namespace stagescope {

// Of the distributions that a softmax along the last axis makes of each side.
struct LogitAgreement {
  uint64_t rows = 0;
  uint64_t same_top = 0;
  double mean_divergence = 0;  // Kullback-Leibler's, of the run from the reference, in nats.
  double largest_divergence = 0;
};

bool IsNamedAsLogits(std::string_view name);
// None unless they are real numbers with at least two classes.
std::optional<LogitAgreement> CompareLogits(const ArrayView& reference, const ArrayView& run);

}  // namespace stagescope
