// Scales an array twice.
#include <stagescope/profile.hpp>
#include <stagescope/stagescope.hpp>
#include <vector>

int main() {
  std::vector<double> u = {1, 2, 3, 4, 5, 6};
  std::vector<double> v(6);
  const double factor = 0.5;
  stagescope::set_profiling("*");
  for (int step = 0; step < 2; ++step) {
    const stagescope::Stage outer("step", {{"step", step}});
    stagescope::Stage stage(outer, "scale");
    stage.declare(STAGESCOPE_COMPUTE, 48, 6);
    stage.state("language", "C++");
    stage.input("factor", factor);
    STAGESCOPE_INOUT(stage, u, 2, 3);
    stage.output("v", v, {2, 3}, stagescope::Layout().halo({0, 1}, {0, 1}).axes({"y", "x"}));
    for (size_t i = 0; i < u.size(); ++i) v[i] = -(u[i] *= factor);
    stage.end();
  }
  const size_t timed = stagescope_is_recording() != 0 ? 2 : 0;
  return u[5] == 1.5 && stagescope::times().size() == timed ? 0 : 1;
}
