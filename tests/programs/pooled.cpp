// A stage with no input, which cancels most of its digits on threads that were started before it.
#include <cstdio>
#include <stagescope/stagescope.hpp>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  const std::string change = argc > 1 ? argv[1] : "";
#pragma omp parallel num_threads(4)
  std::puts("ready");
  std::vector<double> y(400);
  const stagescope::Stage stage("anomaly");
  STAGESCOPE_OUTPUT(stage, y);
#pragma omp parallel for num_threads(4) schedule(static)
  for (size_t i = 0; i < y.size(); ++i) {
    const double x = static_cast<double>(i + 1) / 7;
    y[i] = change.empty() ? (x + 1e9) - 1e9 : x;
    if (change == "shifted") y[i] += 1e-4;
  }
}
