#include "device/backend.hpp"

#include <cinttypes>
#include <cstdio>

namespace stagescope {

DeviceListing ListDevicesOf(Api api) {
  Backend* backend = BackendFor(api);
  if (backend == nullptr) {
    return {.why_none = api == Api::kCuda ? "no driver is installed (libcuda.so.1)"
                                          : "no library is installed (libOpenCL.so.1)"};
  }
  try {
    return backend->List();
  } catch (const DeviceError& error) {
    return {.why_none = std::string("asking for them gave ") + error.what()};
  }
}

Backend* BackendFor(Api api) {
  if (api == Api::kCuda) return CudaBackend();
  return api == Api::kOpenCl ? OpenClBackend() : nullptr;
}

std::string AddressText(const void* address) {
  std::array<char, 24> text{};
  (void)std::snprintf(text.data(), text.size(), "0x%" PRIxPTR,
                      reinterpret_cast<uintptr_t>(address));
  return text.data();
}

}  // namespace stagescope
