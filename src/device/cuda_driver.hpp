#pragma once

#include <cstddef>
#include <cstdint>

#include "device/shared_library.hpp"

// The part of CUDA's driver API that we use, declared here so that no toolkit is needed to build.
// Our work goes through the driver, since the runtime's calls would touch the program's last error.
namespace stagescope::cuda {

inline constexpr int kNotInitialized = 3;
inline constexpr int kDeinitialized = 4;
inline constexpr int kNotReady = 600;
inline constexpr int kContextIsDestroyed = 709;
inline constexpr int kCaptureImplicit = 906;

inline constexpr unsigned kHostMemory = 1;
inline constexpr unsigned kDeviceMemory = 2;

inline void* LegacyStream() { return reinterpret_cast<void*>(1); }
// The default streams belong to whichever context is current.
inline bool IsDefaultStream(void* stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }

// Throws DeviceError.
void Require(int status);

struct Copy2d {
  struct End {
    size_t x = 0;
    size_t y = 0;
    unsigned memory_type = 0;
    void* host = nullptr;
    uint64_t device = 0;
    void* array = nullptr;
    size_t pitch = 0;
  };
  End from;
  End to;
  size_t width = 0;
  size_t height = 0;
};

// A versioned symbol keeps its signature for good, where the plain name may be an older function's.
struct Driver {
  // Null if there is no driver.
  static const Driver* Load();
  // Null unless the process has loaded it already. It is cheap enough to ask for each field.
  static const Driver* IfLoaded();

  void* library;
  Import<unsigned> init{library, "cuInit"};
  Import<int*> driver_version{library, "cuDriverGetVersion"};
  Import<int, const char**> error_name{library, "cuGetErrorName"};
  Import<int*> device_count{library, "cuDeviceGetCount"};
  Import<char*, int, int> device_name{library, "cuDeviceGetName"};
  Import<size_t*, int> device_memory{library, "cuDeviceTotalMem_v2"};
  Import<int*, int, int> device_attribute{library, "cuDeviceGetAttribute"};
  Import<int, unsigned*, int*> primary_state{library, "cuDevicePrimaryCtxGetState"};
  Import<void**, int> retain_primary{library, "cuDevicePrimaryCtxRetain"};
  Import<int> release_primary{library, "cuDevicePrimaryCtxRelease_v2"};
  Import<void**> current_context{library, "cuCtxGetCurrent"};
  Import<void*> set_context{library, "cuCtxSetCurrent"};
  Import<int*> context_device{library, "cuCtxGetDevice"};
  Import<void*, uint64_t*> context_id{library, "cuCtxGetId"};  // Since CUDA 12.
  Import<> synchronize_context{library, "cuCtxSynchronize"};
  Import<int*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};
  Import<void*, int*> is_capturing{library, "cuStreamIsCapturing"};
  Import<void*, void**> stream_context{library, "cuStreamGetCtx"};
  Import<void*, uint64_t*> stream_id{library, "cuStreamGetId"};  // Since CUDA 12.
  Import<void**, unsigned> create_stream{library, "cuStreamCreate"};
  Import<void*> synchronize_stream{library, "cuStreamSynchronize"};
  Import<void**, unsigned> create_event{library, "cuEventCreate"};
  Import<void*, void*> record_event{library, "cuEventRecord"};
  Import<void*> query_event{library, "cuEventQuery"};
  Import<float*, void*, void*> elapsed_ms{library, "cuEventElapsedTime"};
  Import<unsigned, const int*, void**, uint64_t> pointer_attributes{library,
                                                                    "cuPointerGetAttributes"};
  Import<size_t*, size_t*> memory_info{library, "cuMemGetInfo_v2"};
  Import<uint64_t*, size_t> allocate{library, "cuMemAlloc_v2"};
  Import<void**, size_t, unsigned> allocate_pinned{library, "cuMemHostAlloc"};
  Import<uint64_t, unsigned char, size_t, void*> fill{library, "cuMemsetD8Async"};
  Import<void*, uint64_t, size_t, void*> download{library, "cuMemcpyDtoHAsync_v2"};
  Import<uint64_t, const void*, size_t, void*> upload{library, "cuMemcpyHtoDAsync_v2"};
  Import<const Copy2d*, void*> copy_2d{library, "cuMemcpy2DAsync_v2"};
  Import<void**, const char*> load_module{library, "cuModuleLoad"};
  Import<void**, void*, const char*> module_function{library, "cuModuleGetFunction"};
  Import<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**,
         void**>
      launch{library, "cuLaunchKernel"};
};

}  // namespace stagescope::cuda
