// Quantises with nearbyint, which obeys the rounding mode.
#include <cmath>
#include <cstdint>
#include <stagescope/stagescope.hpp>
#include <string>
#include <vector>

#ifndef STORED
#define STORED float
#endif

int main(int argc, char** argv) {
  const std::string change = argc > 1 ? argv[1] : "";
  std::vector<float> x(1000);
  std::vector<STORED> q(x.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] = 4 * std::sin(static_cast<float>(i));
  const float scale = 0.037F;
  const stagescope::Stage stage("quantise");
  STAGESCOPE_INPUT(stage, x);
  STAGESCOPE_OUTPUT(stage, q);
  for (size_t i = 0; i < x.size(); ++i) {
    const float steps = change == "reciprocal" ? x[i] * (1 / scale) : x[i] / scale;
    // NOLINTNEXTLINE(readability-redundant-casting): STORED may be an integer type.
    q[i] = static_cast<STORED>(change == "truncate" ? std::trunc(steps) : std::nearbyint(steps));
  }
}
