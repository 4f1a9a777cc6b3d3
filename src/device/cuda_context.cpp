#include "device/cuda_context.hpp"

#include <cmath>

namespace stagescope::cuda {

Entered::Entered(const Driver& driver, void* context) : driver_(driver), context_(context) {
  Require(driver.current_context(&outer_));
  if (outer_ != context) Require(driver.set_context(context));
  driver.exchange_capture_mode(&capture_mode_);
}

Entered::~Entered() {
  driver_.exchange_capture_mode(&capture_mode_);
  if (outer_ != context_) driver_.set_context(outer_);
}

void* PrimaryContext(const Driver& driver, int device) {
  unsigned flags = 0;
  int is_active = 0;
  void* context = nullptr;
  if (driver.primary_state(device, &flags, &is_active) != 0 || is_active == 0) return nullptr;
  Require(driver.retain_primary(&context, device));
  driver.release_primary(device);
  return context;
}

void* ContextOf(const Driver& driver, void* stream, int device) {
  void* context = nullptr;
  if (!IsDefaultStream(stream)) {
    Require(driver.stream_context(stream, &context));
    return context;
  }
  if (device >= 0) return PrimaryContext(driver, device);
  if (driver.current_context(&context) != 0) return nullptr;
  // The runtime gives device 0 to a thread that has chosen none.
  return context != nullptr ? context : PrimaryContext(driver, 0);
}

uint64_t ContextId(const Driver& driver, void* context) {
  auto id = reinterpret_cast<uint64_t>(context);
  if (driver.context_id) Require(driver.context_id(context, &id));
  return id;
}

void* ContextClock::Mark(Stream stream) {
  const Entered entered(driver_, context_);
  const std::scoped_lock lock(mutex_);
  if (ContextId(driver_, context_) != id_) Require(kContextIsDestroyed);
  if (spare_events_.empty()) {
    void* made = nullptr;
    Require(driver_.create_event(&made, 0));
    spare_events_.push_back(made);
  }
  void* event = spare_events_.back();
  Require(driver_.record_event(event, stream.handle));
  spare_events_.pop_back();
  return event;
}

std::optional<int64_t> ContextClock::Read(void* marker) {
  constexpr float kOldestAnchorMs = 100;
  if (ContextId(driver_, context_) != id_) Require(kContextIsDestroyed);
  const Entered entered(driver_, context_);
  const int status = driver_.query_event(marker);
  if (status == kNotReady) return std::nullopt;
  Require(status);
  const std::scoped_lock lock(mutex_);
  float ms = 0;
  if (anchor_ != nullptr) Require(driver_.elapsed_ms(&ms, anchor_, marker));
  const int64_t ns = anchor_ns_ + std::llround(static_cast<double>(ms) * 1e6);
  if (anchor_ == nullptr || ms > kOldestAnchorMs) {
    std::swap(anchor_, marker);
    anchor_ns_ = ns;
  }
  if (marker != nullptr) spare_events_.push_back(marker);
  return ns;
}

}  // namespace stagescope::cuda
