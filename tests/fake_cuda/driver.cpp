// The fake's driver API, which the recorder calls.
#include <chrono>
#include <cstdio>
#include <memory>

#include "device.hpp"

namespace {

using fake::Device;
using Nanoseconds = std::atomic<int64_t>;  // Zero until the event has been reached.

Device& Gpu() { return Device::Get(); }

template <class T, class Value>
int Give(T* result, Value value) {
  *result = static_cast<T>(value);
  return 0;
}

struct Copy2dEnd {
  size_t x, y;
  unsigned memory_type;
  std::byte* host;
  std::byte* device;
  void* array;
  size_t pitch;

  [[nodiscard]] std::byte* Row(size_t row) const {
    return (memory_type == 1 ? host : device) + ((y + row) * pitch) + x;
  }
};

struct Copy2d {
  Copy2dEnd from, to;
  size_t width, height;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }
int cuDriverGetVersion(int* version) { return Give(version, 12000); }
int cuDeviceGetCount(int* count) { return Give(count, 1); }
int cuDeviceTotalMem_v2(size_t* bytes, int /*device*/) { return Give(bytes, 1 << 30); }

int cuGetErrorName(int status, const char** name) {
  return Give(
      name, status == fake::kIllegalAddress ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_UNKNOWN");
}

int cuDeviceGetName(char* name, int size, int device) {
  (void)std::snprintf(name, static_cast<size_t>(size), device == 0 ? "Fake GPU" : "Second fake");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const std::map<int, int> known = {{1, 1024},  {2, 1024},  {3, 1024},  {4, 64},    {5, INT32_MAX},
                                    {6, 65535}, {7, 65535}, {8, 49152}, {97, 49152}};
  return Give(value, known.contains(attribute) ? known.at(attribute) : 1);
}

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* /*flags*/, int* is_active) {
  return Give(is_active, 1);
}
// Another device has only a context of its own, and shares all else.
int cuDevicePrimaryCtxRetain(void** context, int device) {
  return Give(context, reinterpret_cast<char*>(&Gpu()) + device);
}
int cuDevicePrimaryCtxRelease_v2(int /*device*/) { return 0; }
int cuCtxGetCurrent(void** context) { return Give(context, &Gpu()); }
int cuCtxSetCurrent(void* /*context*/) { return 0; }
int cuCtxGetDevice(int* device) { return Give(device, 0); }
int cuCtxGetId(void* context, uint64_t* id) {
  return Give(id, Gpu().context_id.load() + (context == &Gpu() || context == nullptr ? 0 : 1000));
}
int cuCtxSynchronize() { return Gpu().WaitForAll(); }
int cuThreadExchangeStreamCaptureMode(int* /*mode*/) { return 0; }

int cuStreamCreate(void** stream, unsigned /*flags*/) { return Give(stream, &Gpu().NewStream()); }
int cuStreamGetCtx(void* /*stream*/, void** context) { return Give(context, &Gpu()); }
int cuStreamSynchronize(void* stream) { return Gpu().Wait(stream); }
int cuStreamIsCapturing(void* stream, int* status) {
  return Give(status, Gpu().StreamOf(stream).capture.has_value());
}

int cuEventCreate(Nanoseconds** event, unsigned /*flags*/) { return Give(event, new Nanoseconds); }

int cuEventRecord(Nanoseconds* event, void* stream) {
  *event = 0;
  return Gpu().Enqueue(
      stream, [event] { *event = std::chrono::steady_clock::now().time_since_epoch().count(); });
}

int cuEventQuery(Nanoseconds* event) {
  if (Gpu().sticky != 0) return Gpu().sticky;
  return *event == 0 ? 600 : 0;
}

int cuEventElapsedTime(float* ms, Nanoseconds* begin, Nanoseconds* end) {
  return Give(ms, static_cast<double>(*end - *begin) / 1e6);
}

int cuPointerGetAttributes(unsigned count, const int* attributes, void** results, void* address) {
  const fake::Allocation found = Gpu().Find(address);
  const bool is_known = found.address != nullptr;
  for (unsigned i = 0; i < count; ++i) {
    if (attributes[i] == 1) Give(static_cast<void**>(results[i]), is_known ? &Gpu() : nullptr);
    if (attributes[i] == 2) Give(static_cast<unsigned*>(results[i]), is_known ? 2 : 0);
    if (attributes[i] == 11) Give(static_cast<void**>(results[i]), found.address);
    if (attributes[i] == 12) Give(static_cast<size_t*>(results[i]), found.size);
  }
  return 0;
}

int cuMemGetInfo_v2(size_t* /*free*/, size_t* /*total*/) { return Gpu().sticky; }
int cuMemAlloc_v2(void** memory, size_t size) { return Give(memory, Gpu().Allocate(size)); }
int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size, void* stream) {
  return Gpu().Copy(to, from, size, stream);
}
int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t size, void* stream) {
  return Gpu().Copy(to, from, size, stream);
}

int cuMemcpy2DAsync_v2(const Copy2d* copy, void* stream) {
  for (size_t row = 0; row < copy->height; ++row) {
    const int status = Gpu().Copy(copy->to.Row(row), copy->from.Row(row), copy->width, stream);
    if (status != 0) return status;
  }
  return 0;
}

// It runs no machine code, so summaries are computed on the host.
int cuModuleLoad(void** /*module*/, const char* /*path*/) { return 209; }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
