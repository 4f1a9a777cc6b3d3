#include "record/nvtx_forward.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdlib>

#include "record/nvtx_abi.hpp"
#include "record/say.hpp"

namespace stagescope {
namespace {

// The largest position in each module's table, as NVTX 3 has them.
constexpr std::array<unsigned, nvtx::kLastModule + 1> kLastPositions = {0, 15, 8, 14, 6, 15, 6};
constexpr size_t kTableSize = 17;

std::array<std::array<nvtx::Function, kTableSize>, kLastPositions.size()> functions;
std::array<std::array<nvtx::Function*, kTableSize>, kLastPositions.size()> tables;

int GetFunctions(int module, nvtx::Function*** table, unsigned* count) {
  if (module < nvtx::kCore || module > nvtx::kLastModule) return 0;
  const auto at = static_cast<size_t>(module);
  for (size_t i = 1; i <= kLastPositions[at]; ++i) tables[at][i] = &functions[at][i];
  if (table != nullptr) *table = tables[at].data();
  if (count != nullptr) *count = kLastPositions[at] + 1;
  return 1;
}

const void* GetExportTable(uint32_t table) {
  static constexpr nvtx::Callbacks kCallbacks{sizeof(nvtx::Callbacks), GetFunctions};
  static constexpr nvtx::Version kVersion{sizeof(nvtx::Version), 3, 0, [](uint32_t) {}};
  if (table == nvtx::kCallbacks) return &kCallbacks;
  return table == nvtx::kVersion ? &kVersion : nullptr;
}

bool Connect() {
  const char* path = std::getenv(nvtx::kToolVariable);
  void* tool = path == nullptr ? nullptr : dlopen(path, RTLD_LAZY);
  void* entry = tool != nullptr ? dlsym(tool, nvtx::kEntryPoint)
                                : dlsym(RTLD_DEFAULT, "InitializeInjectionNvtx2Preinject");
  if (entry != nullptr && reinterpret_cast<nvtx::EntryPoint>(entry)(GetExportTable) != 0 &&
      functions[nvtx::kCore][nvtx::kPushA] != nullptr &&
      functions[nvtx::kCore][nvtx::kPop] != nullptr) {
    return true;
  }
  Say("--to-nvtx found no NVTX tool, so no stage is forwarded. Start the program under one, such "
      "as `nsys profile`");
  return false;
}

}  // namespace

bool PushNvtxRange(const char* name) {
  static const bool connected = Connect();
  if (connected) reinterpret_cast<int (*)(const char*)>(functions[nvtx::kCore][nvtx::kPushA])(name);
  return connected;
}

void PopNvtxRange() { reinterpret_cast<int (*)()>(functions[nvtx::kCore][nvtx::kPop])(); }

}  // namespace stagescope
