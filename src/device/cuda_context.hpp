#pragma once

#include <mutex>
#include <vector>

#include "device/backend.hpp"
#include "device/cuda_driver.hpp"

namespace stagescope::cuda {

// Makes a context current for a scope, in which our calls do not disturb another stream's capture.
class Entered {
 public:
  Entered(const Driver& driver, void* context);
  ~Entered();
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;

 private:
  const Driver& driver_;
  void* context_;
  void* outer_ = nullptr;
  int capture_mode_ = 2;  // Relaxed.
};

// Null if the program has made none yet: looking must not create one.
void* PrimaryContext(const Driver& driver, int device);
void* ContextOf(const Driver& driver, void* stream, int device = -1);

// The events with which we time one context.
class ContextClock final : public DeviceClock {
 public:
  ContextClock(const Driver& driver, void* context, uint64_t id)
      : driver_(driver), context_(context), id_(id) {}

  void* Mark(Stream stream) override;
  std::optional<int64_t> Read(void* marker) override;

 private:
  const Driver& driver_;
  void* context_;
  uint64_t id_;
  std::mutex mutex_;
  std::vector<void*> spare_events_;
  // CUDA gives only differences, as a float, so they are taken from an event that stays recent.
  void* anchor_ = nullptr;
  int64_t anchor_ns_ = 0;
};

// It differs after a reset of the device, which keeps the handle and destroys all that we made.
uint64_t ContextId(const Driver& driver, void* context);

}  // namespace stagescope::cuda
