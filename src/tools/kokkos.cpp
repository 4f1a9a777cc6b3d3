// A Kokkos tool: the regions, kernels, copies and fences of a program that loads it become stages.
// Kokkos fences around each kernel while a tool is loaded, so a kernel's time is its own.
#include <string_view>
#include <utility>

#include "tools/ranges.hpp"

namespace stagescope {
namespace {

struct Space {
  char name[64];

  [[nodiscard]] bool IsHost() const {
    return std::string_view(name).find("Host") != std::string_view::npos;
  }
};

thread_local RangeStack regions;
thread_local stagescope_call copy = 0;
// Within a kernel or a copy, a fence waits for that very work, and a kernel does the copying.
thread_local int open_operations = 0;

stagescope_call BeginOperation(const char* name, stagescope_kind kind, uint64_t bytes = 0) {
  if (open_operations++ > 0) return 0;
  const stagescope_call call = BeginRange(name);
  stagescope_declare(call, kind, bytes, 0);
  return call;
}

void EndOperation(stagescope_call call) {
  stagescope_end(call);
  --open_operations;
}

}  // namespace
}  // namespace stagescope

using stagescope::BeginOperation;
using stagescope::EndOperation;
using stagescope::Space;

#pragma GCC visibility push(default)
extern "C" {

void kokkosp_push_profile_region(const char* name) { stagescope::regions.Push(name); }
void kokkosp_pop_profile_region() { stagescope::regions.Pop(); }

void kokkosp_begin_parallel_for(const char* name, uint32_t /*device*/, uint64_t* call) {
  *call = BeginOperation(name, STAGESCOPE_COMPUTE);
}
void kokkosp_begin_parallel_reduce(const char* name, uint32_t device, uint64_t* call) {
  kokkosp_begin_parallel_for(name, device, call);
}
void kokkosp_begin_parallel_scan(const char* name, uint32_t device, uint64_t* call) {
  kokkosp_begin_parallel_for(name, device, call);
}
void kokkosp_end_parallel_for(uint64_t call) { EndOperation(call); }
void kokkosp_end_parallel_reduce(uint64_t call) { EndOperation(call); }
void kokkosp_end_parallel_scan(uint64_t call) { EndOperation(call); }

void kokkosp_begin_fence(const char* name, uint32_t /*device*/, uint64_t* call) {
  const bool is_for_tools =
      std::string_view(name).find("Profile Tool Fence") != std::string_view::npos;
  stagescope::open_operations += is_for_tools;
  *call = BeginOperation(name, STAGESCOPE_WAIT);
  stagescope::open_operations -= is_for_tools;
}
void kokkosp_end_fence(uint64_t call) { EndOperation(call); }

void kokkosp_begin_deep_copy(Space to, const char* to_name, const void* /*to_data*/, Space from,
                             const char* /*from_name*/, const void* /*from_data*/, uint64_t bytes) {
  stagescope_kind kind = STAGESCOPE_NO_KIND;
  if (to.IsHost() != from.IsHost()) kind = to.IsHost() ? STAGESCOPE_DOWNLOAD : STAGESCOPE_UPLOAD;
  const stagescope_call call =
      BeginOperation(("deep_copy to " + std::string(to_name)).c_str(), kind, bytes);
  if (call != 0) stagescope::copy = call;
}
void kokkosp_end_deep_copy() {
  EndOperation(stagescope::open_operations == 1 ? std::exchange(stagescope::copy, 0) : 0);
}
}
#pragma GCC visibility pop
