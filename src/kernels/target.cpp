#include "kernels/target.hpp"

#include <array>
#include <cstdlib>

namespace stagescope {

std::string_view TargetName(Target target) {
  constexpr std::array<std::string_view, 4> kNames = {"baseline", "sse4", "avx2", "avx512"};
  return kNames[static_cast<size_t>(target)];
}

std::vector<Target> SupportedTargets() {
  std::vector<Target> targets = {Target::kBaseline};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("aes") ||
      !__builtin_cpu_supports("pclmul")) {
    return targets;
  }
  targets.push_back(Target::kSse4);
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return targets;
  }
  targets.push_back(Target::kAvx2);
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    targets.push_back(Target::kAvx512);
  }
#endif
  return targets;
}

Target BestTarget() {
  static const Target best = [] {
    const std::vector<Target> targets = SupportedTargets();
    const char* wanted = std::getenv("STAGESCOPE_SIMD");
    for (const Target target : targets) {
      if (wanted != nullptr && TargetName(target) == wanted) return target;
    }
    return targets.back();
  }();
  return best;
}

}  // namespace stagescope
