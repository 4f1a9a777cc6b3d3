// What the ways to convolve share. Each has the same stages and fields as with_numpy.py.
#pragma once

#include <array>
#include <complex>
#include <vector>

namespace fft {

// No two are equal, so that a transform along the wrong axis shows.
inline constexpr int kNz = 16;
inline constexpr int kNy = 32;
inline constexpr int kNx = 64;
inline constexpr int kCells = kNz * kNy * kNx;

using Volume = std::vector<std::complex<float>>;

// The transform of every line along one axis.
struct Pass {
  const char* name;
  int length;
  int stride;
  float sign;
};

inline constexpr std::array<Pass, 3> kForward = {
    {{"forward_x", kNx, 1, -1}, {"forward_y", kNy, kNx, -1}, {"forward_z", kNz, kNy* kNx, -1}}};
inline constexpr std::array<Pass, 3> kInverse = {
    {{"inverse_z", kNz, kNy* kNx, 1}, {"inverse_y", kNy, kNx, 1}, {"inverse_x", kNx, 1, 1}}};

// `response` is the filter's spectrum.
void ConvolveWithOpenCl(Volume& volume, const Volume& response);
void ConvolveWithCuda(Volume& volume, const Volume& response);

}  // namespace fft
