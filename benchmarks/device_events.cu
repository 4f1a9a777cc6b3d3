// Stages around a kernel that runs for a known time, by the GPU's own clock of nanoseconds. Each is
// named by its microseconds.
#include <stagescope/cuda.hpp>
#include <string>

namespace {

__device__ unsigned long long Now() {
  unsigned long long ns = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
  return ns;
}

__global__ void wait(unsigned long long ns) {
  for (const unsigned long long begin = Now(); Now() - begin < ns;) {
  }
}

}  // namespace

int main() {
  cudaStream_t stream = nullptr;
  STAGESCOPE_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (int repeat = 0; repeat < 11; ++repeat) {
    for (const unsigned long long us : {100, 1000, 100000}) {
      const stagescope::cuda::Stage stage(stream, std::to_string(us));
      STAGESCOPE_CUDA_LAUNCH(wait, 1, 1, 0, stream, 1000 * us);
    }
    STAGESCOPE_CUDA(cudaStreamSynchronize(stream));
  }
}
