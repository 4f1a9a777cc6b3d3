// At -O1, GCC 12 leaves gdb with a line of <vector> for the store.
#include <cmath>
#include <stagescope/stagescope.hpp>
#include <vector>

int main() {
  const std::vector<float> x(64, 1);
  std::vector<float> y(64);
  stagescope::Stage stage("act");
  stage.input("x", x);
  stage.output("y", y);
  for (size_t i = 0; i < 64; ++i) y[i] = std::erf(x[i]);  // writes
}
