#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "trace/view.hpp"

namespace stagescope {

// A slice across the order in which a field is stored takes a read of all of it. So the large field
// that the user is slicing is copied to memory, in the background. Thread-safe.
class HeldField {
 public:
  // The same arrays in memory once they are there; until then, those that were given.
  std::vector<ArrayView> Hold(CaptureId capture, std::vector<ArrayView> views);
  void Release();

 private:
  struct Copy;

  std::mutex mutex_;
  CaptureId capture_ = kNone;
  std::shared_ptr<Copy> copy_;
  std::jthread copier_;
};

}  // namespace stagescope
