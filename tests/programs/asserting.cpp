// Assertions, printing and state, in a program without a device: `asserting COUNT`.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <stagescope/checks.hpp>
#include <string>

struct Extent {
  unsigned x, y, z;
};

int main(int /*argc*/, char** argv) {
  const long count = std::strtol(argv[1], nullptr, 10);
  const Extent block{8, 4, 1};
  const std::string name = "a, \"b\"";
  stagescope::Stage stage("solve");
  STAGESCOPE_STATE(stage, block);
  stage.state("residual", 0.1);
  STAGESCOPE_PRINT("so far", std::min(count, 3L), name, std::array<int, 2>{1, 2});
  for (long i = 0; i < count; ++i) STAGESCOPE_ASSERT(i % 2 == 0, i, block);
  stage.output("count", count);
  std::puts("ended");
}
