// reference.F90 as a GPU port has it: one launch over all blocks, of which the last is padded.
// Usage: port [BLOCK_LENGTH] [--bug]. With a length of 0 it declares no blocks.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stagescope/stagescope.hpp>
#include <string>
#include <vector>

namespace {

constexpr size_t kColumns = 200;
constexpr size_t kLevels = 12;
constexpr int kSteps = 3;
constexpr size_t kColumnWithBug = 150;

struct State {
  size_t length;
  size_t blocks = (kColumns + length - 1) / length;
  // Padding holds what no column does.
  std::vector<double> t = std::vector<double>(blocks * kLevels * length, NAN);
  std::vector<double> q = t;
  std::vector<double> rain = t;

  [[nodiscard]] size_t At(size_t column, size_t level) const {
    return (((column / length * kLevels) + level) * length) + (column % length);
  }
};

void Condense(State& state, bool has_bug) {
  for (size_t column = 0; column < kColumns; ++column) {
    for (size_t level = 0; level < kLevels; ++level) {
      const size_t cell = state.At(column, level);
      const double t = state.t[cell];
      const double saturation = 0.0038 * std::exp(17.3 * (t - 273) / (t - 36));
      state.rain[cell] = 0.5 * std::max(state.q[cell] - saturation, 0.0);
      state.q[cell] -= state.rain[cell];
      state.t[cell] += (2500 * state.rain[cell]) +
                       (has_bug && column == kColumnWithBug && level == 4 ? 1e-3 : 0);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const size_t length = argc > 1 ? std::stoul(argv[1]) : 48;
  const bool has_bug = argc > 2 && std::string(argv[2]) == "--bug";
  State state{length == 0 ? kColumns : length};
  for (size_t column = 0; column < kColumns; ++column) {
    for (size_t level = 0; level < kLevels; ++level) {
      const auto i = static_cast<double>(column + 1);
      const auto k = static_cast<double>(level + 1);
      state.t[state.At(column, level)] = 295 - (5 * k) + (3 * std::sin(0.1 * i));
      state.q[state.At(column, level)] =
          0.02 * std::exp(-0.35 * k) * (1 + (0.3 * std::cos(0.07 * i)));
    }
  }
  std::vector<size_t> shape = {kLevels, kColumns};
  stagescope::Layout layout;
  if (length > 0) {
    shape = {state.blocks, kLevels, length};
    layout.blocked(2, kColumns, 0);
  }
  for (int step = 0; step < kSteps; ++step) {
    const stagescope::Stage stage("condense", {{"step", step}});
    stage.inout("t", state.t, shape, layout);
    stage.inout("q", state.q, shape, layout);
    stage.output("rain", state.rain, shape, layout);
    Condense(state, has_bug && step == 1);
  }
  std::printf("port: first temperature %.9f\n", state.t[0]);
}
