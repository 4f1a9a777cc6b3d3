// A program that is large in one way: `grown calls|stages|fields|cells|blocks|ranks COUNT
// [VARIANT]`. Variants: `nudged` is one ulp larger, `bug` has wrong values and NaN in a tenth of
// its fields, `renamed` calls its fields otherwise, and `split` is nudged and has half as many
// blocks or ranks.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <stagescope/stagescope.hpp>
#include <string>
#include <vector>

namespace {

std::string variant;

// A fault of 1 is a NaN, and of 2 a wrong value.
void Update(std::vector<double>& u, int64_t first, int fault) {
  for (double& cell : u) {
    cell = (0.7 * cell) + (0.1 * static_cast<double>(++first));
    if (variant == "nudged" || variant == "split") cell = std::nextafter(cell, HUGE_VAL);
  }
  if (variant == "bug" && fault > 0) u[7] = fault == 1 ? NAN : -u[7];
}

void Steps(int64_t steps, int64_t fields, size_t cells) {
  std::vector<std::vector<double>> arrays(static_cast<size_t>(fields), std::vector(cells, 1.0));
  for (int64_t step = 0; step < steps; ++step) {
    const stagescope::Stage stage("advance", {{"step", step}});
    for (int64_t field = 0; std::vector<double> & u : arrays) {
      stage.inout((variant == "renamed" ? "port_u" : "u") + std::to_string(field++), u);
      Update(u, step + field,
             step == (steps - 1) / 2 && field % 20 < 3 ? static_cast<int>(field % 20) : 0);
    }
  }
}

void Stages(int64_t count) {
  std::vector u(64, 1.0);
  for (int64_t step = 0; step < count; ++step) {
    const std::string name =
        step == 1 ? "advance" : (variant == "renamed" ? "port_" : "part_") + std::to_string(step);
    const stagescope::Stage stage(name);
    stage.inout(variant == "renamed" ? "port_u0" : "u0", u);
    Update(u, step, step == count / 2 ? 1 : 0);
  }
}

// The pieces from `first` up to `end`, of `count` in all.
void Pieces(int64_t first, int64_t end, int64_t count) {
  const int64_t length = variant == "split" ? 512 : 256;
  std::vector<std::vector<double>> pieces(static_cast<size_t>(end - first),
                                          std::vector(static_cast<size_t>(length), 1.0));
  for (int64_t step = 0; step < 3; ++step) {
    for (int64_t piece = first; std::vector<double> & u : pieces) {
      const stagescope::Stage stage("advance", {{"step", step}});
      stage.inout(variant == "renamed" ? "port_u0" : "u0", u, {length},
                  stagescope::Layout().global({count * length}, {piece * length}));
      Update(u, piece * length, step == 1 && piece == 0 ? 1 : 0);
      ++piece;
    }
  }
}

// One after another, as a launcher with a single slot would.
int StartRanks(int64_t count, char** words) {
  setenv("WORLD_SIZE", std::to_string(count).c_str(), 1);
  int worst = 0;
  for (int64_t rank = 0; rank < count; ++rank) {
    setenv("RANK", std::to_string(rank).c_str(), 1);
    if (fork() == 0) _exit(execv(words[0], words));
    int status = 0;
    wait(&status);
    worst = std::max(worst, WEXITSTATUS(status));
  }
  return worst;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string way = argv[1];
  if (argc > 3) variant = argv[3];
  const int64_t count = std::strtoll(argv[2], nullptr, 10);
  const int64_t pieces = variant == "split" ? count / 2 : count;
  if (way == "calls") Steps(count, 1, 64);
  if (way == "stages") Stages(count);
  if (way == "fields") Steps(2, count, 64);
  if (way == "cells") Steps(2, 1, static_cast<size_t>(count));
  if (way == "blocks") Pieces(0, pieces, pieces);
  if (way != "ranks") return 0;
  const char* rank = std::getenv("RANK");
  if (rank == nullptr) return StartRanks(pieces, argv);
  const int64_t own = std::strtoll(rank, nullptr, 10);
  Pieces(own, own + 1, pieces);
}
