/* examples/unmarked/reference.f90 in C, with flat arrays, some other names and one slip. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { kLevels = 24, kColumns = 16, kBlocks = 4, kBlockCells = kLevels * kColumns };

typedef struct {
  double latent, threshold, fall_speed;
} Constants;

typedef struct {
  double *t, *vapour, *cloud, *rain;
} Air;

static Constants constants = {2500.0, 5.0e-4, 4.0};
static double pressure[kLevels];

static double saturation(double temperature, double p) {
  return 380.0 / p * exp(17.27 * (temperature - 273.0) / (temperature - 36.0));
}

static void set_up(Air* air) {
  air->t = malloc(sizeof(double) * kBlocks * kBlockCells);
  air->vapour = malloc(sizeof(double) * kBlocks * kBlockCells);
  air->cloud = calloc((size_t)kBlocks * kBlockCells, sizeof(double));
  air->rain = calloc((size_t)kBlocks * kBlockCells, sizeof(double));
  for (int k = 0; k < kLevels; ++k) pressure[k] = 30000.0 + (2900.0 * (k + 1));
  for (int cell = 0; cell < kBlocks * kBlockCells; ++cell) {
    const int i = (cell % kColumns) + 1;
    const int k = (cell / kColumns % kLevels) + 1;
    const int block = (cell / kBlockCells) + 1;
    air->t[cell] = 240.0 + (2.1 * k) + sin(0.37 * (i + (kColumns * block)));
    air->vapour[cell] =
        saturation(air->t[cell], pressure[k - 1]) * (1.0 + (0.4 * cos((0.3 * k) + i)));
  }
}

static void condense(int n, double* t, double* vapour, double* cloud) {
  for (int k = 0; k < kLevels; ++k) {
    for (int i = k * n; i < (k + 1) * n; ++i) {
      const double qs = saturation(t[i], pressure[k]);
      const double slope = qs * 4093.0 / pow(t[i] - 35.0, 2);
      const double change = fmax((vapour[i] - qs) / (1.0 + (constants.latent * slope)), -cloud[i]);
      vapour[i] -= change;
      cloud[i] += change;
      t[i] += constants.latent * change;
    }
  }
}

static void make_rain(int n, double dt, double* cloud, double* rain) {
  double flux[kLevels + 1][kColumns];
  for (int i = 0; i < kLevels * n; ++i) {
    const double formed = 1.0e-3 * dt * fmax(cloud[i] - constants.threshold, 0.0);
    cloud[i] -= formed;
    rain[i] += formed;
  }
  for (int i = 0; i < n; ++i) {
    flux[0][i] = 0;
    for (int k = 0; k < kLevels; ++k)
      flux[k + 1][i] = constants.fall_speed * sqrt(1.0e5 / pressure[k]) * rain[(k * n) + i];
  }
  for (int k = 0; k < kLevels; ++k) {
    for (int i = 0; i < n; ++i) rain[(k * n) + i] += dt * (flux[k][i] - flux[k + 1][i]) / 400.0;
  }
}

static void step(const Air* air, double dt) {
#pragma omp parallel for
  for (int block = 0; block < kBlocks; ++block) {
    const int first = block * kBlockCells;
    condense(kColumns, air->t + first, air->vapour + first, air->cloud + first);
    make_rain(kColumns, dt, air->cloud + first, air->rain + first);
  }
}

static double total(const double* water, int cells) {
  double sum = 0;
  for (int i = cells - 1; i >= 0; --i) sum += water[i];
  return sum;
}

int main(void) {
  Air air;
  set_up(&air);
  for (int n = 0; n < 5; ++n) step(&air, 20.0);
  printf("rain%24.16E\n", total(air.rain, kBlocks * kBlockCells));
  free(air.t);
  free(air.vapour);
  free(air.cloud);
  free(air.rain);
  return 0;
}
