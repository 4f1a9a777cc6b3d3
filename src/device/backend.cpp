#include "device/backend.hpp"

#include <cinttypes>
#include <cstdio>

namespace stagescope {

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
