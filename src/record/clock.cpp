#include "record/clock.hpp"

#include <chrono>

#include "base/error.hpp"
#include "base/file.hpp"

namespace stagescope {
namespace {

#if defined(__x86_64__)
// The kernel has checked that the counter is steady and the same on every core.
bool KernelUsesCounter() {
  try {
    const char* path = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    return File::OpenForReading(path).ReadText(0, 8) == "tsc\n";
  } catch (const Error&) {
    return false;
  }
}

struct Reading {
  uint64_t cycles;
  uint64_t ns;
};

// The best of a few, since any one may be interrupted.
Reading ReadBoth() {
  Reading best{};
  uint64_t narrowest = ~uint64_t{0};
  for (int attempt = 0; attempt < 16; ++attempt) {
    const uint64_t before = __builtin_ia32_rdtsc();
    const uint64_t ns = MonotonicNs();
    const uint64_t width = __builtin_ia32_rdtsc() - before;
    if (width < narrowest) best = {before + (width / 2), ns};
    narrowest = std::min(narrowest, width);
  }
  return best;
}
#endif

}  // namespace

uint64_t MonotonicNs() {
  return static_cast<uint64_t>(
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count());
}

uint64_t Clock::OtherNs() {
  const Injected clock = injected_.load(std::memory_order_relaxed);
  return clock == nullptr ? MonotonicNs() : clock();
}

void Clock::UseCycleCounter() {
#if defined(__x86_64__)
  static std::atomic_flag tried;
  if (injected_ != nullptr || tried.test_and_set() || !KernelUsesCounter()) return;
  constexpr uint64_t kMeasuringNs = 2'000'000;
  const Reading first = ReadBoth();
  Reading last = first;
  while (last.ns - first.ns < kMeasuringNs) last = ReadBoth();
  if (last.cycles - first.cycles <= last.ns - first.ns) return;  // The scale needs over 1 GHz.
  __extension__ using Wide = unsigned __int128;
  const auto scale =
      static_cast<uint64_t>((Wide{last.ns - first.ns} << 64U) / (last.cycles - first.cycles));
  offset_ns_ = last.ns - static_cast<uint64_t>((Wide{last.cycles} * scale) >> 64U);
  counter_scale_.store(scale, std::memory_order_release);
#endif
}

void Clock::Inject(Injected clock) {
  injected_ = clock;
  counter_scale_ = 0;
}

}  // namespace stagescope
