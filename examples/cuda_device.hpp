// A stream and its transfers, for an example.
#pragma once

#include <stagescope/cuda.hpp>

class CudaDevice {
 public:
  CudaDevice() { STAGESCOPE_CUDA(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }

  [[nodiscard]] cudaStream_t Stream() const { return stream_; }

  template <class T>
  [[nodiscard]] T* Allocate(size_t count) const {
    T* cells = nullptr;
    STAGESCOPE_CUDA(cudaMalloc(&cells, count * sizeof(T)));
    return cells;
  }

  void Upload(void* to, const void* from, size_t bytes) const {
    stagescope::cuda::Stage stage(stream_, "upload");
    stage.declare(STAGESCOPE_UPLOAD, bytes);
    STAGESCOPE_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream_));
  }

  void Download(void* to, const void* from, size_t bytes) const {
    stagescope::cuda::Stage stage(stream_, "download");
    stage.declare(STAGESCOPE_DOWNLOAD, bytes);
    STAGESCOPE_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_));
    STAGESCOPE_CUDA(cudaStreamSynchronize(stream_));
  }

 private:
  cudaStream_t stream_ = nullptr;
};
