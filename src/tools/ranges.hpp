#pragma once

#include <stagescope/stagescope.h>

#include <cstring>
#include <string>

#include "base/limits.hpp"

// What the adapters for other marks share. They use only the recorder's C interface.
namespace stagescope {

// Such names may be empty, or C++ types of any length, and are no mistake.
inline stagescope_call BeginRange(const char* name, uint64_t flags = 0) {
  std::string shortened;
  if (name == nullptr || *name == '\0') name = "unnamed";
  if (strnlen(name, kMaxNameBytes + 1) > kMaxNameBytes) {
    name = shortened.assign(name, kMaxNameBytes).c_str();
  }
  const stagescope_stage stage{.struct_size = sizeof(stagescope_stage),
                               .name = name,
                               .file = "",
                               .function = "",
                               .flags = flags};
  return stagescope_begin(&stage);
}

// The ranges that one thread has pushed. It has no destructor, so it serves until the thread's end.
class RangeStack {
 public:
  // Both return the depth of the range, or -1 if there is none to pop.
  int Push(const char* name, const void* domain = nullptr);
  int Pop(const void* domain = nullptr);

 private:
  struct Range {
    const void* domain;
    stagescope_call call;
  };

  Range ranges_[kMaxNesting];
  size_t count_;
  size_t beyond_limit_;
};

}  // namespace stagescope
