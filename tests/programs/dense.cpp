// Three marked dense layers of 32 by 32 on 16 rows, for Python to load.
#include <cmath>
#include <stagescope/stagescope.hpp>
#include <vector>

extern "C" void Forward(float* x, const float* weights, const float* biases) {
  constexpr size_t kRows = 16;
  constexpr size_t kWidth = 32;
  for (size_t layer = 0; layer < 3; ++layer) {
    std::vector<float> y(kRows * kWidth);
    {
      stagescope::Stage dense("dense");
      dense.output("y", y, {kRows, kWidth});
      for (size_t cell = 0; cell < y.size(); ++cell) {
        const size_t column = cell % kWidth;
        y[cell] = biases[(layer * kWidth) + column];
        for (size_t k = 0; k < kWidth; ++k)
          y[cell] += x[cell - column + k] * weights[(((layer * kWidth) + k) * kWidth) + column];
      }
    }
    for (size_t cell = 0; cell < y.size(); ++cell) x[cell] = std::tanh(y[cell]);
  }
}
