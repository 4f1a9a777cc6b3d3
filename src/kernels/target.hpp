#pragma once

#include <cstdint>
#include <vector>

#include "base/enum_words.hpp"

namespace stagescope {

// The instruction sets that the kernels are compiled for. We pick one ourselves because Highway's
// own dispatch lives in a shared library that takes milliseconds to load.
enum class Target : uint8_t { kBaseline, kSse4, kAvx2, kAvx512 };

// Those that this processor can run, the best last.
std::vector<Target> SupportedTargets();
// The best supported one, or the one that STAGESCOPE_SIMD names if it is supported.
Target BestTarget();

// Compiles `work`, with all that it inlines, for each width of vectors, and calls the best.
template <class Work>
void RunWithWideVectors(const Work& work) {
#if defined(__x86_64__)
  const auto with_avx2 = [&]() __attribute__((target("avx2"), flatten)) { work(); };
  const auto with_avx512 =
      [&]() __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl"), flatten)) { work(); };
  if (BestTarget() == Target::kAvx512) return with_avx512();
  if (BestTarget() == Target::kAvx2) return with_avx2();
#endif
  work();
}

}  // namespace stagescope

// The instance of a Highway function for a Target. For use after <hwy/highway.h>.
#define STAGESCOPE_FOR_TARGET(function, target)                                                    \
  ([](Target wanted) {                                                                             \
    auto* baseline = &HWY_STATIC_DISPATCH(function);                                               \
    const auto instances =                                                                         \
        std::to_array<decltype(baseline)>({baseline, HWY_CHOOSE_SSE4(function),                    \
                                           HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function)}); \
    auto* instance = EntryFor(instances, wanted);                                                  \
    return instance != nullptr ? instance : baseline;                                              \
  }(target))
