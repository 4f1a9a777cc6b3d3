// The fake's runtime API, which the test programs call.
#include <utility>

#include "cuda_runtime.h"
#include "device.hpp"

// NOLINTBEGIN(readability-identifier-naming)
thread_local dim3 threadIdx, blockIdx, blockDim;
// NOLINTEND(readability-identifier-naming)

namespace {

using fake::Device;
using Graph = std::vector<fake::Task>;
using Kernel = void (*)(float*, int, float);

thread_local int last_error = 0;

cudaError_t Noted(int status) {
  if (status != 0) last_error = status;
  return static_cast<cudaError_t>(status);
}

void Run(Kernel kernel, dim3 grid, dim3 block, float* data, int count, float value) {
  Device& device = Device::Get();
  auto* cells =
      reinterpret_cast<float*>(device.Reach(data, static_cast<size_t>(count) * sizeof(float)));
  if (cells == nullptr || cells == data) {
    device.sticky = fake::kIllegalAddress;
    return;
  }
  blockDim = block;
  for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < block.x; ++threadIdx.x) kernel(cells, count, value);
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
const char* cudaGetErrorName(cudaError_t error) {
  switch (static_cast<int>(error)) {
    case fake::kInvalidValue:
      return "cudaErrorInvalidValue";
    case fake::kInvalidConfiguration:
      return "cudaErrorInvalidConfiguration";
    case fake::kIllegalAddress:
      return "cudaErrorIllegalAddress";
    default:
      return "cudaErrorUnknown";
  }
}

cudaError_t cudaGetLastError() { return static_cast<cudaError_t>(std::exchange(last_error, 0)); }

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  *memory = Device::Get().Allocate(bytes);
  return Noted(Device::Get().sticky);
}

cudaError_t cudaFree(void* memory) { return Noted(Device::Get().Free(memory)); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return Noted(Device::Get().Copy(to, from, bytes, stream));
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = reinterpret_cast<cudaStream_t>(&Device::Get().NewStream());
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return Noted(Device::Get().Wait(stream)); }

cudaError_t cudaDeviceReset() {
  Device::Get().Reset();
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  *attributes = {0, 1024, 16, 49152};
  return Noted(Device::Get().sticky);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  if (Device::Get().sticky != 0) return Noted(Device::Get().sticky);
  if (grid.x == 0 || block.x * block.y * block.z > 1024) return Noted(fake::kInvalidConfiguration);
  if (shared_bytes > 49152) return Noted(fake::kInvalidValue);
  return Noted(Device::Get().Enqueue(stream, [=, data = *static_cast<float**>(arguments[0]),
                                              count = *static_cast<int*>(arguments[1]),
                                              value = *static_cast<float*>(arguments[2])] {
    Run(reinterpret_cast<Kernel>(const_cast<void*>(kernel)), grid, block, data, count, value);
  }));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, void (*function)(void*), void* argument) {
  return Noted(Device::Get().Enqueue(stream, [=] { function(argument); }));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  Device::Get().StreamOf(stream).capture.emplace();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  fake::Stream& queue = Device::Get().StreamOf(stream);
  *graph =
      reinterpret_cast<cudaGraph_t>(new Graph(std::exchange(queue.capture, {}).value_or(Graph())));
  return Noted(queue.is_capture_broken ? fake::kCaptureInvalidated : 0);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* runnable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *runnable = graph;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  for (const fake::Task& task : *reinterpret_cast<Graph*>(graph))
    Device::Get().Enqueue(stream, task);
  return Noted(Device::Get().sticky);
}
// NOLINTEND(readability-identifier-naming)
