#include "../opencl_device.hpp"
#include "pipeline.hpp"

namespace image {
namespace {

constexpr const char* kKernels = R"(
#define FILTER(name, colour)                                                   \
  kernel void name(global const float4* from, global float4* to, float value) { \
    const float4 p = from[get_global_id(0)];                                   \
    to[get_global_id(0)] = (float4)(colour, p.w);                              \
  }
FILTER(add, p.xyz + value)
FILTER(subtract, p.xyz - value)
FILTER(multiply, p.xyz * value)
FILTER(monochrome, (float3)(0.299f * p.x + 0.587f * p.y + 0.114f * p.z))
)";

struct Filter {
  const char* name;
  float value;
  cl_kernel kernel = nullptr;
};

}  // namespace

void RunWithOpenCl(const Image& source, Image& result, long frames) {
  using stagescope::opencl::Buffer;
  const OpenClDevice device(kKernels);
  const size_t side = source.side;
  cl_mem from = device.Allocate(source.bytes());
  cl_mem to = device.Allocate(source.bytes());
  std::array<Filter, 4> filters = {{{"add", kAdd.value},
                                    {"subtract", kSubtract.value},
                                    {"multiply", kMultiply.value},
                                    {"monochrome", 0}}};
  for (Filter& filter : filters) filter.kernel = device.Kernel(filter.name);

  for (long frame = 0; frame < frames; ++frame) {
    const stagescope::opencl::Stage whole(device.Queue(), "frame", {{"step", frame}});
    device.Upload(from, source.pixels.data(), source.bytes());
    for (const Filter& filter : filters) {
      stagescope::opencl::Stage stage(device.Queue(), filter.name);
      stage.declare(STAGESCOPE_COMPUTE, 2 * source.bytes());
      stage.input("image", Buffer<float>(from), {side, side, 4});
      stage.output("image", Buffer<float>(to), {side, side, 4});
      STAGESCOPE_OPENCL_LAUNCH(filter.kernel, {side * side}, {}, device.Queue(), from, to,
                               filter.value);
      std::swap(from, to);
    }
    device.Download(result.pixels.data(), from, result.bytes());
  }
}

}  // namespace image
