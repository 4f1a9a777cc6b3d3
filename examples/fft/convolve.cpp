// Convolves a volume with a filter by FFT, in seven stages: `convolve [cpu|opencl|cuda]`.
//
//   stagescope run -o numpy.trace -- python with_numpy.py
//   stagescope run -o port.trace -- ./convolve opencl
//   stagescope diff numpy.trace port.trace
//   stagescope run -o part.trace --stop-after forward_y -- ./convolve opencl
#include "convolve.hpp"

#include <cstdio>
#include <map>
#include <numbers>
#include <stagescope/stagescope.hpp>
#include <string>

#include "line.hpp"

namespace fft {
namespace {

Volume TestPattern() {
  Volume volume;
  volume.reserve(kCells);
  for (long i = 0; i < kCells; ++i) {
    volume.emplace_back(static_cast<float>((i * i % 257) - 128) / 128,
                        static_cast<float>((i * i * i % 251) - 125) / 128);
  }
  return volume;
}

// Of a filter that mixes each cell with the one before it along each axis.
Volume Response() {
  const auto delay = [](int frequency, int length) {
    return std::polar(1.0, -2 * std::numbers::pi * (frequency % length) / length);
  };
  Volume response;
  response.reserve(kCells);
  for (int i = 0; i < kCells; ++i) {
    response.emplace_back(0.5625 + (0.25 * delay(i, kNx)) + (0.125 * delay(i / kNx, kNy)) +
                          (0.0625 * delay(i / (kNx * kNy), kNz)));
  }
  return response;
}

void ConvolveOnCpu(Volume& volume, const Volume& response) {
  const auto transform = [&](const Pass& pass) {
    stagescope::Stage stage(pass.name);
    stage.inout("volume", volume.data(), {kNz, kNy, kNx});
    for (int line = 0; line < kCells / pass.length; ++line) {
      TransformLine(reinterpret_cast<float*>(volume.data()), pass, line);
    }
  };
  for (const Pass& pass : kForward) transform(pass);
  {
    stagescope::Stage stage("multiply");
    stage.input("response", response.data(), {kNz, kNy, kNx});
    stage.inout("volume", volume.data(), {kNz, kNy, kNx});
    for (size_t i = 0; i < volume.size(); ++i) volume[i] *= response[i];
  }
  for (const Pass& pass : kInverse) transform(pass);
}

}  // namespace
}  // namespace fft

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(fft::Volume&, const fft::Volume&)> ways = {
      {"cpu", fft::ConvolveOnCpu},
#ifdef WITH_OPENCL
      {"opencl", fft::ConvolveWithOpenCl},
#endif
#ifdef WITH_CUDA
      {"cuda", fft::ConvolveWithCuda},
#endif
  };
  const auto way = ways.find(argc > 1 ? argv[1] : "cpu");
  if (way == ways.end()) {
    (void)std::fputs("usage: convolve [WAY]\nThe ways in this build:", stderr);
    for (const auto& [name, run] : ways) (void)std::fprintf(stderr, " %s", name.c_str());
    (void)std::fputs("\n", stderr);
    return 2;
  }
  fft::Volume volume = fft::TestPattern();
  way->second(volume, fft::Response());
  std::printf("the last cell is %.4f%+.4fi\n", static_cast<double>(volume.back().real()),
              static_cast<double>(volume.back().imag()));
}
