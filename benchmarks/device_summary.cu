// Prints the median seconds of a device-to-device copy, and of a stage that records the same array
// as float32, float64 and float16: `device_summary BYTES`, at the level summary.
#include <cuda_fp16.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stagescope/cuda.hpp>
#include <vector>

namespace {

// Random bits, but for one that keeps every exponent from being that of a NaN.
__global__ void fill(unsigned* words) {
  const size_t i = (size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  words[i] = static_cast<unsigned>((i * 0x9E3779B97F4A7C15U) >> 24) & 0xBFFFBFFFU;
}

// By the host's clock, with the wait, since that is what a program pays.
template <class Work>
double Seconds(Work work) {
  const auto begin = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  constexpr int kRepeats = 31;
  const size_t bytes = std::strtoull(argv[1], nullptr, 10);
  unsigned* array = nullptr;
  unsigned* copy = nullptr;
  cudaStream_t stream = nullptr;
  STAGESCOPE_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  STAGESCOPE_CUDA(cudaMalloc(&array, bytes));
  STAGESCOPE_CUDA(cudaMalloc(&copy, bytes));
  STAGESCOPE_CUDA_LAUNCH(fill, bytes / 1024, 256, 0, stream, array);

  const auto summarize = [&](const char* name, auto* cells) {
    return Seconds([&] {
      stagescope::cuda::Stage stage(stream, name);
      stage.output("array", cells, {bytes / sizeof *cells});
    });
  };
  std::vector<double> times[4];
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    times[0].push_back(Seconds([&] {
      STAGESCOPE_CUDA(cudaMemcpyAsync(copy, array, bytes, cudaMemcpyDeviceToDevice, stream));
      STAGESCOPE_CUDA(cudaStreamSynchronize(stream));
    }));
    times[1].push_back(summarize("float32", reinterpret_cast<float*>(array)));
    times[2].push_back(summarize("float64", reinterpret_cast<double*>(array)));
    times[3].push_back(summarize("float16", reinterpret_cast<__half*>(array)));
  }
  for (std::vector<double>& each : times) {
    std::sort(each.begin(), each.end());
    std::printf("%.9f\n", each[kRepeats / 2]);
  }
}
