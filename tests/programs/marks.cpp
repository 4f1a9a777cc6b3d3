// Uses the C++ interface in the way that its first argument names.
#include <cstring>
#include <iostream>
#include <stagescope/stagescope.hpp>
#include <stdexcept>
#include <vector>

namespace {

template <class T>
void MarkType(const stagescope::Stage& stage, const char* name) {
  const std::array<T, 2> values = {T(0), T(1)};
  stage.input(name, values);
}

void Types() {
  const stagescope::Stage stage("types");
  MarkType<bool>(stage, "bool");
  MarkType<int8_t>(stage, "int8");
  MarkType<int16_t>(stage, "int16");
  MarkType<int32_t>(stage, "int32");
  MarkType<int64_t>(stage, "int64");
  MarkType<uint8_t>(stage, "uint8");
  MarkType<uint16_t>(stage, "uint16");
  MarkType<uint32_t>(stage, "uint32");
  MarkType<uint64_t>(stage, "uint64");
  MarkType<float>(stage, "float32");
  MarkType<double>(stage, "float64");
  MarkType<std::complex<float>>(stage, "complex64");
  MarkType<std::complex<double>>(stage, "complex128");
}

void Layouts() {
  std::vector<double> u = {0, 1, 2, 3, 4, 5};
  const int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const size_t rows = 2;
  const int columns = 3;
  const double dt = 0.25;
  stagescope::Stage stage(std::string("layouts"),
                          {{"n", rows}, {"on", true}, {"mode", std::string("x")}});
  STAGESCOPE_INPUT(stage, u, rows, columns);
  STAGESCOPE_INPUT(stage, grid);
  STAGESCOPE_INPUT(stage, dt);
  stage.input("fortran", u.data(), {3, 2},
              stagescope::Layout().column_major().lower_bounds({1, 0}));
  stage.input("backwards", &u[5], {3}, stagescope::Layout().strides({-2}));
  stage.input("declared", u, std::vector<int>{2, 3},
              stagescope::Layout().halo({0, 1}, {0, 1}).fill(5).axes({"y", "x"}));
  stage.output("result", u.data(), {6});
  stage.output_now("temporary", std::vector<float>{7});
  u[0] = 9;
  stage.end();
  u[0] = 10;
}

void Throws() {
  try {
    const stagescope::Stage stage("throws");
    const std::vector<double> gone(1 << 20);
    stage.output("gone", gone);
    throw std::runtime_error("no convergence");
  } catch (const std::runtime_error&) {
    const stagescope::Stage stage("handles");
  }
}

void Specials() {
  const std::array<uint64_t, 4> bits = {0x7FF8000000000000, 0x7FF0000000000000, 0xFFF0000000000000,
                                        1};
  std::array<double, 40> values{};
  std::memcpy(&values[3], bits.data(), sizeof bits);
  stagescope::Stage("specials").input("values", values);
}

void Blocks() {
  std::ios::sync_with_stdio(false);
  for (int step = 0; step < 3; ++step) {
    std::cout << "step " << step << '\n';
    const stagescope::Stage physics("physics", {{"step", step}});
#pragma omp parallel for num_threads(4) schedule(dynamic)
    for (int block = 0; block < 32; ++block) {
      const std::vector<double> column(5000, (100 * step) + block);
      const stagescope::Stage stage(physics, "column", {{"block", block}});
      STAGESCOPE_OUTPUT(stage, column);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string how = argc > 1 ? argv[1] : "";
  if (how == "types") Types();
  if (how == "layouts") Layouts();
  if (how == "throws") Throws();
  if (how == "specials") Specials();
  if (how == "blocks") Blocks();
  std::vector<double> grows;
  if (how == "pointer") stagescope::Stage("stage").input("bare", grows.data());
  if (how == "grows") {
    const stagescope::Stage stage("stage");
    STAGESCOPE_OUTPUT(stage, grows);
    grows.push_back(1);
  }
  if (how == "overrun") stagescope::Stage("stage").input("short", std::vector<double>(5), {2, 3});
}
