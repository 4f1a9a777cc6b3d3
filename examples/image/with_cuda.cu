#include "../cuda_device.hpp"
#include "pipeline.hpp"

namespace image {
namespace {

template <class Filter>
__global__ void filter_pixels(Filter filter, const Pixel* from, Pixel* to, size_t count) {
  const size_t i = (size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i < count) to[i] = filter(from[i]);
}

}  // namespace

void RunWithCuda(const Image& source, Image& result, long frames) {
  const CudaDevice device;
  const size_t side = source.side;
  const size_t count = side * side;
  Pixel* first = device.Allocate<Pixel>(count);
  Pixel* second = device.Allocate<Pixel>(count);

  const auto apply = [&](const char* name, auto filter, const Pixel* from, Pixel* to) {
    stagescope::cuda::Stage stage(device.Stream(), name);
    stage.declare(STAGESCOPE_COMPUTE, 2 * source.bytes());
    stage.input("image", &from->red, {side, side, 4});
    stage.output("image", &to->red, {side, side, 4});
    STAGESCOPE_CUDA_LAUNCH(filter_pixels<decltype(filter)>, (count + 255) / 256, 256, 0,
                           device.Stream(), filter, from, to, count);
  };
  for (long frame = 0; frame < frames; ++frame) {
    const stagescope::cuda::Stage stage(device.Stream(), "frame", {{"step", frame}});
    device.Upload(first, source.pixels.data(), source.bytes());
    apply("add", kAdd, first, second);
    apply("subtract", kSubtract, second, first);
    apply("multiply", kMultiply, first, second);
    apply("monochrome", Monochrome{}, second, first);
    device.Download(result.pixels.data(), first, result.bytes());
  }
}

}  // namespace image
