#pragma once

#include <atomic>
#include <cstdint>

namespace stagescope {

uint64_t MonotonicNs();

// The clock of stages: the monotonic clock, or the processor's cycle counter scaled to match it.
class Clock {
 public:
  using Injected = uint64_t (*)();

  static uint64_t NowNs() { return uses_counter() ? CounterNs() : OtherNs(); }
  static bool uses_counter() { return counter_scale_.load(std::memory_order_acquire) != 0; }
  // Only while it uses the counter.
  static uint64_t CounterNs() {
#if defined(__x86_64__)
    __extension__ using Wide = unsigned __int128;
    const uint64_t scale = counter_scale_.load(std::memory_order_relaxed);
    return offset_ns_ + static_cast<uint64_t>((Wide{__builtin_ia32_rdtsc()} * scale) >> 64U);
#else
    return 0;
#endif
  }

  // If the kernel trusts the counter too. The first call takes 2 ms, to measure its rate.
  static void UseCycleCounter();
  // For tests. Null brings back the monotonic clock.
  static void Inject(Injected clock);

 private:
  static uint64_t OtherNs();

  static inline std::atomic<uint64_t> counter_scale_ = 0;  // Nanoseconds in 2^64 cycles.
  static inline uint64_t offset_ns_ = 0;
  static inline std::atomic<Injected> injected_ = nullptr;
};

}  // namespace stagescope
