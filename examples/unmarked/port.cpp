// reference.f90 in C++, with flat arrays, some other names and one slip. It has no marks.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <vector>
// NOLINTBEGIN(clang-diagnostic-sign-conversion): its indices are signed, as in Fortran.
namespace {

constexpr int kLevels = 24;
constexpr int kColumns = 16;
constexpr int kBlocks = 4;
constexpr int kBlockCells = kLevels * kColumns;
constexpr int kCells = kBlocks * kBlockCells;
constexpr double kLatent = 2500.0;
constexpr double kThreshold = 5.0e-4;
constexpr double kFallSpeed = 4.0;

struct Air {
  std::vector<double> t, vapour, cloud, rain;
};

std::array<double, kLevels> pressure;

double Saturation(double temperature, double p) {
  return 380.0 / p * std::exp(17.27 * (temperature - 273.0) / (temperature - 36.0));
}

void SetUp(Air& air) {
  air.t.resize(kCells);
  air.vapour.resize(kCells);
  air.cloud.resize(kCells);
  air.rain.resize(kCells);
  for (int k = 0; k < kLevels; ++k) pressure[k] = 30000.0 + (2900.0 * (k + 1));
  for (int cell = 0; cell < kCells; ++cell) {
    const int i = (cell % kColumns) + 1;
    const int k = (cell / kColumns % kLevels) + 1;
    const int block = (cell / kBlockCells) + 1;
    air.t[cell] = 240.0 + (2.1 * k) + std::sin(0.37 * (i + (kColumns * block)));
    air.vapour[cell] =
        Saturation(air.t[cell], pressure[k - 1]) * (1.0 + (0.4 * std::cos((0.3 * k) + i)));
  }
}

void Condense(int n, double* t, double* vapour, double* cloud) {
  for (int k = 0; k < kLevels; ++k) {
    for (int i = k * n; i < (k + 1) * n; ++i) {
      const double qs = Saturation(t[i], pressure[k]);
      const double slope = qs * 4093.0 / std::pow(t[i] - 35.0, 2);
      const double change = std::max((vapour[i] - qs) / (1.0 + (kLatent * slope)), -cloud[i]);
      vapour[i] -= change;
      cloud[i] += change;
      t[i] += kLatent * change;
    }
  }
}

void MakeRain(int n, double dt, double* cloud, double* rain) {
  std::array<std::array<double, kColumns>, kLevels + 1> flux{};
  for (int i = 0; i < kLevels * n; ++i) {
    const double formed = 1.0e-3 * dt * std::max(cloud[i] - kThreshold, 0.0);
    cloud[i] -= formed;
    rain[i] += formed;
  }
  for (int k = 0; k < kLevels; ++k) {
    for (int i = 0; i < n; ++i)
      flux[k + 1][i] = kFallSpeed * std::sqrt(1.0e5 / pressure[k]) * rain[(k * n) + i];
  }
  for (int k = 0; k < kLevels; ++k) {
    for (int i = 0; i < n; ++i) rain[(k * n) + i] += dt * (flux[k][i] - flux[k + 1][i]) / 400.0;
  }
}

void Step(Air& air, double dt) {
#pragma omp parallel for
  for (int block = 0; block < kBlocks; ++block) {
    const int first = block * kBlockCells;
    Condense(kColumns, &air.t[first], &air.vapour[first], &air.cloud[first]);
    MakeRain(kColumns, dt, &air.cloud[first], &air.rain[first]);
  }
}

double Total(const std::vector<double>& water) {
  double sum = 0;
  for (int i = kCells - 1; i >= 0; --i) sum += water[i];
  return sum;
}

// NOLINTEND(clang-diagnostic-sign-conversion)
}  // namespace

int main() {
  Air air;
  SetUp(air);
  for (int n = 0; n < 5; ++n) Step(air, 20.0);
  std::printf("rain%24.16E\n", Total(air.rain));
}
