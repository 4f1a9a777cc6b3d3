// Relaxes 4 million cells, with so many sweeps in each stage. A second argument makes it a port.
#include <cmath>
#include <stagescope/stagescope.hpp>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  constexpr size_t kSide = 2000;
  const int sweeps = argc > 1 ? std::stoi(argv[1]) : 1;
  const bool is_port = argc > 2;
  std::vector<double> u(kSide * kSide);
  std::vector<double> change(u.size());
  {
    const stagescope::Stage stage("initialize");
    STAGESCOPE_OUTPUT(stage, u, kSide, kSide);
    for (size_t i = 0; i < u.size(); ++i)
      u[i] = std::sin(1e-3 * static_cast<double>(i)) + (0.1 * static_cast<double>(i % 7));
  }
  for (int step = 0; step < 8; ++step) {
    const stagescope::Stage stage("relax", {{"step", step}});
    STAGESCOPE_INOUT(stage, u, kSide, kSide);
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      for (size_t i = kSide; i < u.size() - kSide; ++i)
        change[i] = u[i - 1] + u[i + 1] + u[i - kSide] + u[i + kSide] - (4 * u[i]);
      for (size_t i = 0; i < u.size(); ++i) u[i] += is_port ? change[i] * (1.0 / 7) : change[i] / 7;
    }
  }
}
