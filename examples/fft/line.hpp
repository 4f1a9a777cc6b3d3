// The radix-2 transform of one line, in place, for the host and for CUDA.
#pragma once

#include <cmath>

#include "convolve.hpp"

namespace fft {

// Cells are pairs of floats. An inverse transform divides by the length, as numpy's does.
#ifdef __CUDACC__
__host__ __device__
#endif
    inline void
    TransformLine(float* volume, Pass pass, int line) {
  constexpr float kPi = 3.14159265358979F;
  const int n = pass.length;
  const auto cell = [&](int i) {
    return volume + (2L * ((line / pass.stride * pass.stride * n) + (line % pass.stride) +
                           (i * pass.stride)));
  };
  for (int i = 0; i < n; ++i) {
    int reversed = 0;
    for (int bit = 1; bit < n; bit *= 2) reversed = (2 * reversed) + ((i & bit) != 0 ? 1 : 0);
    for (int part = 0; part < 2 && i < reversed; ++part) {
      const float kept = cell(i)[part];
      cell(i)[part] = cell(reversed)[part];
      cell(reversed)[part] = kept;
    }
  }
  const float scale = pass.sign > 0 ? 0.5F : 1;
  for (int half = 1; half < n; half *= 2) {
    for (int k = 0; k < half; ++k) {
      const float angle = pass.sign * kPi * static_cast<float>(k) / static_cast<float>(half);
      const float cosine = std::cos(angle);
      const float sine = std::sin(angle);
      for (int i = k; i < n; i += 2 * half) {
        float* even = cell(i);
        float* odd = cell(i + half);
        const float real = (odd[0] * cosine) - (odd[1] * sine);
        const float imaginary = (odd[0] * sine) + (odd[1] * cosine);
        odd[0] = (even[0] - real) * scale;
        odd[1] = (even[1] - imaginary) * scale;
        even[0] = (even[0] + real) * scale;
        even[1] = (even[1] + imaginary) * scale;
      }
    }
  }
}

}  // namespace fft
