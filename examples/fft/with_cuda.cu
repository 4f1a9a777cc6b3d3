#include "../cuda_device.hpp"
#include "line.hpp"

namespace fft {
namespace {

constexpr int kBlock = 128;

__global__ void transform_lines(float2* volume, Pass pass) {
  TransformLine(&volume->x, pass, (blockIdx.x * blockDim.x) + threadIdx.x);
}

__global__ void multiply(float2* volume, const float2* response) {
  const unsigned i = (blockIdx.x * blockDim.x) + threadIdx.x;
  const float2 a = volume[i];
  const float2 b = response[i];
  volume[i] = {(a.x * b.x) - (a.y * b.y), (a.x * b.y) + (a.y * b.x)};
}

}  // namespace

void ConvolveWithCuda(Volume& volume, const Volume& response) {
  constexpr size_t kBytes = kCells * sizeof(float2);
  const CudaDevice device;
  float2* cells = device.Allocate<float2>(kCells);
  float2* factors = device.Allocate<float2>(kCells);
  device.Upload(cells, volume.data(), kBytes);
  device.Upload(factors, response.data(), kBytes);

  const auto transform = [&](const Pass& pass) {
    stagescope::cuda::Stage stage(device.Stream(), pass.name);
    stage.inout("volume", cells, {kNz, kNy, kNx});
    STAGESCOPE_CUDA_LAUNCH(transform_lines, kCells / pass.length / kBlock, kBlock, 0,
                           device.Stream(), cells, pass);
  };
  for (const Pass& pass : kForward) transform(pass);
  {
    stagescope::cuda::Stage stage(device.Stream(), "multiply");
    stage.input("response", factors, {kNz, kNy, kNx});
    stage.inout("volume", cells, {kNz, kNy, kNx});
    STAGESCOPE_CUDA_LAUNCH(multiply, kCells / kBlock, kBlock, 0, device.Stream(), cells, factors);
  }
  for (const Pass& pass : kInverse) transform(pass);
  device.Download(volume.data(), cells, kBytes);
}

}  // namespace fft
