#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

namespace stagescope {

// Counts the bytes of long work, from any thread, and tells a listener on one thread at a time.
class Progress {
 public:
  using Listener = std::function<void(uint64_t done, uint64_t total)>;

  explicit Progress(Listener listener = {}) : listener_(std::move(listener)) {}

  void Expect(uint64_t bytes) { total_ += bytes; }
  void Advance(uint64_t bytes) {
    const uint64_t done = done_ += bytes;
    if (!listener_) return;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock) listener_(done, total_);
  }

 private:
  Listener listener_;
  std::mutex mutex_;
  std::atomic<uint64_t> done_ = 0;
  std::atomic<uint64_t> total_ = 0;
};

}  // namespace stagescope
