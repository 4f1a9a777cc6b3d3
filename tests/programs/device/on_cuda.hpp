// What scenarios.cpp needs of a device, in CUDA. It compiles with nvcc, and against the fake.
#pragma once

#include <atomic>
#include <chrono>
#include <stagescope/cuda.hpp>
#include <thread>
#include <vector>

#define LAUNCH(kernel, threads, queue, array, value)                                           \
  STAGESCOPE_CUDA_LAUNCH(kernel, ((array).count + 63) / 64, threads, 0, queue, (array).memory, \
                         (array).count, value)
#define FAILING_CALL STAGESCOPE_CUDA(cudaFree(&not_on_device))

// NOLINTBEGIN(readability-identifier-naming,misc-definitions-in-headers)
__global__ void add(float* data, int count, float value) {
  const auto i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
  if (i < count) data[i] += value;
}

__global__ void divide(float* data, int count, float value) {
  const auto i = static_cast<int>((blockIdx.x * blockDim.x) + threadIdx.x);
  if (i < count) data[i] = data[i] * (data[i] - value) / (2 * (data[i] - value));
}

// Adds 1, after some milliseconds.
__global__ void add_slowly(float* data, int count, float milliseconds) {
  if (blockIdx.x != 0 || threadIdx.x != 0) return;
#ifdef __CUDACC__
  unsigned long long begin = 0;
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(begin));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - begin < milliseconds * 1e6);
#else
  std::this_thread::sleep_for(std::chrono::duration<float, std::milli>(milliseconds));
#endif
  for (int i = 0; i < count; ++i) data[i] += 1;
}
// NOLINTEND(readability-identifier-naming,misc-definitions-in-headers)

using Stage = stagescope::cuda::Stage;
using Queue = cudaStream_t;

struct Array {
  float* memory = nullptr;
  int count = 0;

  [[nodiscard]] float* From(size_t first = 0) const { return memory + first; }
};

inline int not_on_device = 0;

inline Queue NewQueue() {
  Queue queue = nullptr;
  STAGESCOPE_CUDA(cudaStreamCreateWithFlags(&queue, cudaStreamNonBlocking));
  // The first use of a kernel loads it, which waits for the device.
  for (const auto kernel : {add, divide, add_slowly}) {
    cudaFuncAttributes attributes{};
    STAGESCOPE_CUDA(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel)));
  }
  return queue;
}

inline Array NewArray(int count) {
  void* memory = nullptr;
  STAGESCOPE_CUDA(cudaMalloc(&memory, count * sizeof(float)));
  return {static_cast<float*>(memory), count};
}

inline void Finish(Queue queue) { STAGESCOPE_CUDA(cudaStreamSynchronize(queue)); }

inline void Upload(Queue queue, const Array& to, const std::vector<float>& from) {
  STAGESCOPE_CUDA(
      cudaMemcpyAsync(to.memory, from.data(), to.count * sizeof(float), cudaMemcpyDefault, queue));
  Finish(queue);
}

inline void Download(Queue queue, std::vector<float>& to, const Array& from) {
  STAGESCOPE_CUDA(cudaMemcpyAsync(to.data(), from.memory, from.count * sizeof(float),
                                  cudaMemcpyDefault, queue));
  Finish(queue);
}

inline void AddUnchecked(Queue queue, Array array, unsigned threads) {
  float value = 1;
  std::array<void*, 3> arguments = {static_cast<void*>(&array.memory), &array.count, &value};
  (void)cudaLaunchKernel(reinterpret_cast<const void*>(add), 1, threads, arguments.data(), 0,
                         queue);
}

// Holds up a queue until it is opened.
class Gate {
 public:
  explicit Gate(Queue queue) { STAGESCOPE_CUDA(cudaLaunchHostFunc(queue, Wait, &is_open_)); }
  void Open() { is_open_ = true; }

 private:
  static void Wait(void* flag) {
    while (!*static_cast<std::atomic<bool>*>(flag)) std::this_thread::yield();
  }

  std::atomic<bool> is_open_ = false;
};
