#pragma once

#include <cstdint>
#include <span>

namespace stagescope {

// Quantiles interpolate, as numpy's do.
struct Statistics {
  uint64_t count = 0;
  double min = 0;
  double lower_quartile = 0;
  double median = 0;
  double upper_quartile = 0;
  double p95 = 0;
  double max = 0;
  double mean = 0;
  double variance = 0;  // Of a sample; 0 for a single value.

  // Reorders `values`, of which there is at least one.
  static Statistics Of(std::span<double> values);
};

}  // namespace stagescope
