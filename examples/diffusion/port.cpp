// The C++ port of reference.py. With --bug, the loop over the fluxes in x stops one face short.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <stagescope/stagescope.hpp>
#include <vector>

namespace {

constexpr size_t kNx = 64;
constexpr size_t kNy = 48;
constexpr size_t kNz = 8;
constexpr int kSteps = 10;
constexpr double kCoefficient = 0.02;

struct Field {
  Field(size_t size_x, size_t size_y) : nx(size_x), ny(size_y), cells(nx * ny * kNz) {}
  // The cells above one horizontal position are contiguous, so loops over k vectorise.
  double* Column(size_t i, size_t j) { return &cells[((i * ny) + j) * kNz]; }

  size_t nx;
  size_t ny;
  std::vector<double> cells;
};

struct Model {
  Field phi{kNx + 4, kNy + 4};
  Field lap{kNx + 2, kNy + 2};
  Field flx{kNx + 1, kNy};
  Field fly{kNx, kNy + 1};
  stagescope::Layout with_halo = stagescope::Layout().halo({2, 2, 0}, {2, 2, 0});
  bool bug = false;

  void Initialize() {
    const stagescope::Stage stage("initialize");
    stage.output("phi", phi.cells, {phi.nx, phi.ny, kNz}, with_halo);
    for (size_t i = 0; i < phi.nx; ++i) {
      for (size_t j = 0; j < phi.ny; ++j) {
        for (size_t k = 0; k < kNz; ++k) {
          const auto x = static_cast<double>(i);
          const auto y = static_cast<double>(j);
          const auto z = static_cast<double>(k);
          phi.Column(i, j)[k] =
              (std::sin((0.31 * x) + (0.2 * z)) * std::cos((0.23 * y) + 0.1)) +
              (0.1 * std::sin((1.7 * x) + 0.3) * std::sin((2.1 * y) + (0.7 * z) + 0.5));
        }
      }
    }
  }

  void Laplacian() {
    const stagescope::Stage stage("laplacian");
    stage.input("phi", phi.cells, {phi.nx, phi.ny, kNz}, with_halo);
    stage.output("lap", lap.cells, {lap.nx, lap.ny, kNz});
    for (size_t i = 0; i < lap.nx; ++i) {
      double* out = lap.Column(i, 0);
      const double* west = phi.Column(i, 1);
      const double* east = phi.Column(i + 2, 1);
      const double* row = phi.Column(i + 1, 0);
      for (size_t n = 0; n < lap.ny * kNz; ++n) {
        out[n] = (4 * row[n + kNz]) - (west[n] + east[n]) - (row[n] + row[n + (2 * kNz)]);
      }
    }
  }

  // The limited fluxes between two runs of cells.
  static void Limit(const double* lap_low, const double* lap_high, const double* phi_low,
                    const double* phi_high, double* out, size_t columns) {
    for (size_t n = 0; n < columns * kNz; ++n) {
      const double flux = lap_high[n] - lap_low[n];
      out[n] = flux * (phi_high[n] - phi_low[n]) > 0 ? 0 : flux;
    }
  }

  void Flux() {
    const stagescope::Stage stage("flux");
    stage.input("phi", phi.cells, {phi.nx, phi.ny, kNz}, with_halo);
    stage.input("lap", lap.cells, {lap.nx, lap.ny, kNz});
    stage.output("flx", flx.cells, {flx.nx, flx.ny, kNz});
    stage.output("fly", fly.cells, {fly.nx, fly.ny, kNz});
    const size_t faces = bug ? kNx : kNx + 1;  // There is one face more than there are cells.
    for (size_t i = 0; i < faces; ++i) {
      Limit(lap.Column(i, 1), lap.Column(i + 1, 1), phi.Column(i + 1, 2), phi.Column(i + 2, 2),
            flx.Column(i, 0), flx.ny);
    }
    for (size_t i = 0; i < kNx; ++i) {
      Limit(lap.Column(i + 1, 0), lap.Column(i + 1, 1), phi.Column(i + 2, 1), phi.Column(i + 2, 2),
            fly.Column(i, 0), fly.ny);
    }
  }

  void Update() {
    const stagescope::Stage stage("update");
    stage.input("flx", flx.cells, {flx.nx, flx.ny, kNz});
    stage.input("fly", fly.cells, {fly.nx, fly.ny, kNz});
    stage.inout("phi", phi.cells, {phi.nx, phi.ny, kNz}, with_halo);
    for (size_t i = 0; i < kNx; ++i) {
      double* out = phi.Column(i + 2, 2);
      const double* west = flx.Column(i, 0);
      const double* east = flx.Column(i + 1, 0);
      const double* along = fly.Column(i, 0);
      for (size_t n = 0; n < kNy * kNz; ++n) {
        out[n] -= kCoefficient * (east[n] - west[n] + along[n + kNz] - along[n]);
      }
    }
  }
};

}  // namespace

int main(int argc, char** argv) {
  Model model;
  model.bug = argc == 2 && std::strcmp(argv[1], "--bug") == 0;
  if (argc > 1 && !model.bug) {
    (void)std::fputs("usage: diffusion [--bug]\n", stderr);
    return 2;
  }
  model.Initialize();
  for (int step = 0; step < kSteps; ++step) {
    const stagescope::Stage stage("diffusion", {{"step", step}});
    model.Laplacian();
    model.Flux();
    model.Update();
  }
  const std::vector<double>& phi = model.phi.cells;
  std::printf("port: mean square %.9f after %d steps\n",
              std::inner_product(phi.begin(), phi.end(), phi.begin(), 0.0) /
                  static_cast<double>(phi.size()),
              kSteps);
}
