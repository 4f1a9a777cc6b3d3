#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "trace/trace.hpp"

namespace stagescope::models {

// Memory for the arrays that outlast a layer. On the heap they would lie between the model's own
// short-lived ones, waste half as much again, and take small pages. Thread-safe.
class Arena {
 public:
  // The one that is in use, which ends with its last array.
  static std::shared_ptr<Arena> Shared();

  Arena() = default;
  ~Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  std::byte* Allocate(size_t bytes);
  void Free(std::byte* data, size_t bytes);

 private:
  std::mutex mutex_;
  std::vector<std::span<std::byte>> blocks_;
  std::map<std::byte*, size_t> free_;
};

// Uninitialised, and aligned for any kernel.
std::shared_ptr<const ArrayReader> LastingArray(size_t bytes);

}  // namespace stagescope::models
