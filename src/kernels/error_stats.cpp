#include "kernels/error_stats.hpp"

#include <algorithm>
#include <cmath>

namespace stagescope {

double ErrorStats::Rms() const {
  if (unequal == 0) return 0;
  return max_abs * std::sqrt(scaled_squares / static_cast<double>(compared));
}

void ErrorStats::Merge(const ErrorStats& other) {
  const double largest = std::max(max_abs, other.max_abs);
  const auto rescaled = [largest](const ErrorStats& stats) {
    const double ratio = stats.max_abs == largest ? 1 : stats.max_abs / largest;
    return stats.scaled_squares * ratio * ratio;
  };
  scaled_squares = rescaled(*this) + rescaled(other);
  max_abs = largest;
  compared += other.compared;
  unequal += other.unequal;
  beyond_tolerance += other.beyond_tolerance;
  non_finite_mismatches += other.non_finite_mismatches;
  fill_mismatches += other.fill_mismatches;
  bits_differ = bits_differ || other.bits_differ;
  max_rel = std::max(max_rel, other.max_rel);
  max_ulp = std::max(max_ulp, other.max_ulp);
  reference_scale = std::max(reference_scale, other.reference_scale);
  run_scale = std::max(run_scale, other.run_scale);
  unequal_scale = std::max(unequal_scale, other.unequal_scale);
}

}  // namespace stagescope
