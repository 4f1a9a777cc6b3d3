#include "../opencl_device.hpp"
#include "convolve.hpp"

namespace fft {
namespace {

constexpr const char* kKernels = R"(
float2 product(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

kernel void multiply(global float2* volume, global const float2* response) {
  const size_t i = get_global_id(0);
  volume[i] = product(volume[i], response[i]);
}

kernel void transform_lines(global float2* volume, int n, int stride, float sign) {
  const int line = get_global_id(0);
  global float2* cells = volume + line / stride * stride * n + line % stride;
  for (int i = 0; i < n; ++i) {
    int reversed = 0;
    for (int bit = 1; bit < n; bit *= 2) reversed = 2 * reversed + ((i & bit) != 0);
    if (i >= reversed) continue;
    const float2 kept = cells[i * stride];
    cells[i * stride] = cells[reversed * stride];
    cells[reversed * stride] = kept;
  }
  const float scale = sign > 0 ? 0.5f : 1;
  for (int span = 1; span < n; span *= 2) {
    for (int k = 0; k < span; ++k) {
      const float2 twiddle = (float2)(cospi(sign * k / span), sinpi(sign * k / span));
      for (int i = k; i < n; i += 2 * span) {
        const float2 even = cells[i * stride];
        const float2 odd = product(cells[(i + span) * stride], twiddle);
        cells[i * stride] = (even + odd) * scale;
        cells[(i + span) * stride] = (even - odd) * scale;
      }
    }
  }
}
)";

}  // namespace

void ConvolveWithOpenCl(Volume& volume, const Volume& response) {
  using Cells = stagescope::opencl::Buffer<std::complex<float>>;
  constexpr size_t kBytes = kCells * sizeof(std::complex<float>);
  const OpenClDevice device(kKernels);
  cl_kernel transform_lines = device.Kernel("transform_lines");
  cl_kernel multiply = device.Kernel("multiply");
  cl_mem cells = device.Allocate(kBytes);
  cl_mem factors = device.Allocate(kBytes);
  device.Upload(cells, volume.data(), kBytes);
  device.Upload(factors, response.data(), kBytes);

  const auto transform = [&](const Pass& pass) {
    stagescope::opencl::Stage stage(device.Queue(), pass.name);
    stage.inout("volume", Cells(cells), {kNz, kNy, kNx});
    STAGESCOPE_OPENCL_LAUNCH(transform_lines, {kCells / pass.length}, {64}, device.Queue(), cells,
                             pass.length, pass.stride, pass.sign);
  };
  for (const Pass& pass : kForward) transform(pass);
  {
    stagescope::opencl::Stage stage(device.Queue(), "multiply");
    stage.input("response", Cells(factors), {kNz, kNy, kNx});
    stage.inout("volume", Cells(cells), {kNz, kNy, kNx});
    STAGESCOPE_OPENCL_LAUNCH(multiply, {kCells}, {64}, device.Queue(), cells, factors);
  }
  for (const Pass& pass : kInverse) transform(pass);
  device.Download(volume.data(), cells, kBytes);
}

}  // namespace fft
