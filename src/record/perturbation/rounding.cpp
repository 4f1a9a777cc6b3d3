#include "record/perturbation/rounding.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cfenv>
#include <cmath>
#include <csignal>
#include <filesystem>

#include "base/text.hpp"
#include "trace/job.hpp"

namespace stagescope {
namespace {

int twin_mode = FE_TONEAREST;
std::atomic<bool> is_rounding = false;

#if defined(__x86_64__)
// A thread gets back its state from the context, so that is where the mode must go.
void TakeTwinMode(int /*signal*/, siginfo_t* /*info*/, void* context) {
  auto* state = static_cast<ucontext_t*>(context)->uc_mcontext.fpregs;
  const auto mode = static_cast<unsigned>(twin_mode);
  state->mxcsr = (state->mxcsr & ~(unsigned{FE_TOWARDZERO} << 3U)) | (mode << 3U);
}

// New threads inherit the mode, but the pools of OpenMP and BLAS may be there already.
void ReachOtherThreads() {
  const int signal = SIGRTMAX - 2;
  struct sigaction action{};
  if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_sigaction = TakeTwinMode;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(signal, &action, nullptr);
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    const auto thread = ParseNumber<pid_t>(task.path().filename().native());
    if (thread && *thread != gettid()) tgkill(getpid(), *thread, signal);
  }
}
#else
void ReachOtherThreads() {}
#endif

}  // namespace

void LearnTwinRounding() {
  const std::optional<Twin> twin = Twin::OfThisProcess();
  if (twin && twin->rounds()) twin_mode = twin->kind == Twin::Kind::kUp ? FE_UPWARD : FE_DOWNWARD;
}

double WholeInTwin(double number) {
  // Both steps are exact, so the mode has no say.
  return twin_mode == FE_TONEAREST || !std::isfinite(number) ? number
                                                             : number - std::remainder(number, 1.0);
}

void StartTwinRounding() {
  if (twin_mode == FE_TONEAREST) return;
  // At every stage, since the signal is lost on a thread that is inside the recorder or libm.
  std::fesetround(twin_mode);
  if (is_rounding.exchange(true)) return;
  const int saved_errno = errno;
  ReachOtherThreads();
  errno = saved_errno;
}

}  // namespace stagescope
