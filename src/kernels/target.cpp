#include "kernels/target.hpp"

#include <atomic>
#include <cstdlib>
#include <optional>

namespace stagescope {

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
  static constinit std::atomic<std::optional<Target>> known;
  if (const std::optional<Target> best = known) return *best;
  const std::vector<Target> targets = SupportedTargets();
  const char* wanted = std::getenv("STAGESCOPE_SIMD");
  Target best = targets.back();
  for (const Target target : targets) {
    if (wanted != nullptr && WordOf(target) == wanted) best = target;
  }
  known = best;
  return best;
}

}  // namespace stagescope
