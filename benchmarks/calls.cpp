// A program of many small calls, each with one 512-byte field: `calls COUNT [output|nudged]`. As an
// output alone, the field is new in each call, and nudged it is one ulp larger. Otherwise it is an
// input too, and half way through a NaN is born that stays, so that the search for it has half the
// calls to follow it through.
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <stagescope/stagescope.hpp>

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const int64_t count = std::strtoll(argv[1], nullptr, 10);
  std::array<double, 64> u{};
  for (int64_t step = 0; step < count; ++step) {
    const stagescope::Stage stage("advance", {{"step", step}});
    if (argc > 2) {
      stage.output("u", u);
      const double value = 0.1 * static_cast<double>(step + 1);
      u.fill(argv[2][0] == 'n' ? std::nextafter(value, HUGE_VAL) : value);
      continue;
    }
    stage.inout("u", u);
    for (double& cell : u) cell += 0.1;
    if (step == count / 2) u[7] = std::numeric_limits<double>::quiet_NaN();
  }
}
