#include "device/cuda_driver.hpp"

#include <link.h>

#include <atomic>
#include <mutex>
#include <string_view>

#include "device/backend.hpp"
#include "device/statuses.hpp"

namespace stagescope::cuda {
namespace {

// The name without a number is the toolkit's stub.
constexpr const char* kLibrary = "libcuda.so.1";

std::atomic<const Driver*> loaded = nullptr;

const Driver* Open(int flags) {
  void* library = dlopen(kLibrary, RTLD_LAZY | flags);
  if (library == nullptr) return nullptr;
  const auto* driver = new Driver{library};
  // The youngest of the functions that we cannot do without, from CUDA 11.
  if (driver->release_primary) return loaded = driver;
  delete driver;
  return nullptr;
}

// dlopen would search the disk each time.
bool HasAppeared() {
  static uint64_t loads_seen = 0;
  static bool appeared = false;
  const std::scoped_lock lock(loader_mutex);
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* count) {
        *static_cast<uint64_t*>(count) = object->dlpi_adds;
        if (object->dlpi_adds == loads_seen) return 1;
        appeared = std::string_view(object->dlpi_name).find("libcuda.so") != std::string_view::npos;
        return appeared ? 1 : 0;
      },
      &loads);
  loads_seen = loads;
  return appeared;
}

}  // namespace

const Driver* Driver::Load() {
  const Driver* driver = loaded;
  return driver != nullptr ? driver : Open(0);
}

const Driver* Driver::IfLoaded() {
  const Driver* driver = loaded;
  return driver != nullptr || !HasAppeared() ? driver : Open(RTLD_NOLOAD);
}

void Require(int status) {
  if (status != 0) throw DeviceError(CudaDriverStatusName(status), status, IsSticky(status));
}

}  // namespace stagescope::cuda
