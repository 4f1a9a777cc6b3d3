#pragma once

#include <cstdint>

namespace stagescope {

// How two arrays differ. The magnitudes cover the cells that are finite, and not fill, on both
// sides.
struct ErrorStats {
  uint64_t compared = 0;
  uint64_t unequal = 0;
  uint64_t beyond_tolerance = 0;
  uint64_t non_finite_mismatches = 0;
  uint64_t fill_mismatches = 0;
  bool bits_differ = false;
  double max_abs = 0;
  double max_rel = 0;  // Infinite if the reference is 0 where the run is not.
  double max_ulp = 0;
  double reference_scale = 0;  // The largest magnitude.
  double run_scale = 0;
  double unequal_scale = 0;  // The reference's largest magnitude among the unequal cells.
  // The sum of (error / max_abs)^2, a form that neither overflows nor underflows.
  double scaled_squares = 0;

  [[nodiscard]] uint64_t mismatches() const { return non_finite_mismatches + fill_mismatches; }
  [[nodiscard]] bool equal() const { return unequal == 0 && mismatches() == 0; }
  [[nodiscard]] double Rms() const;
  void Merge(const ErrorStats& other);
};

}  // namespace stagescope
