#include "record/debugger/float_traps.hpp"

#if defined(__x86_64__)
#include <ucontext.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/text.hpp"
#include "record/say.hpp"

namespace stagescope::float_traps {
namespace {

// A thread's flags are its own, and no pool of threads has a common way to run code on each. So
// they are told by a signal, which the gdb extension knows to pass.
constexpr int kSignal = 63;
constexpr unsigned kKinds = _MM_MASK_INVALID | _MM_MASK_DIV_ZERO | _MM_MASK_OVERFLOW;
constexpr unsigned kMaskToFlag = 7;

std::atomic<unsigned> trapping = 0;
std::atomic<int> answers = 0;
std::atomic<void (*)(int)> report = nullptr;
struct sigaction outer_action{};

// An old flag would make the kernel name the wrong kind.
unsigned Updated(unsigned state) {
  const unsigned kinds = trapping;
  return (state | kKinds) & ~(kinds | ((kinds & state) >> kMaskToFlag));
}

void Update(void* context) {
  auto& state = static_cast<ucontext_t*>(context)->uc_mcontext.fpregs->mxcsr;
  state = Updated(state);
}

void OnTold(int /*signal*/, siginfo_t* /*info*/, void* context) {
  Update(context);
  sigdelset(&static_cast<ucontext_t*>(context)->uc_sigmask, SIGFPE);
  ++answers;
}

void OnTrap(int /*signal*/, siginfo_t* info, void* context) {
  const unsigned state = static_cast<ucontext_t*>(context)->uc_mcontext.fpregs->mxcsr;
  const unsigned kind = (state << kMaskToFlag) & ~state & kKinds;
  if (info->si_code == FPE_INTDIV || kind == 0) {
    // It is the program's own, and comes again when this returns.
    report.load()(info->si_code);
    sigaction(SIGFPE, &outer_action, nullptr);
    return;
  }
  if ((trapping.fetch_and(~kind) & kind) != 0) report.load()(info->si_code);
  Update(context);
}

void Handle(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction* outer) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(signal, &action, outer);
}

void TellOtherThreads() {
  static int deaf = 0;
  answers = 0;
  int told = 0;
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    const pid_t thread = ParseNumber<pid_t>(task.path().filename().string()).value_or(0);
    if (thread != gettid() && tgkill(getpid(), thread, kSignal) == 0) ++told;
  }
  for (int waits = 0; answers + deaf < told && waits < 10000; ++waits) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  if (answers + deaf >= told || trapping == 0) return;
  deaf = told - answers;
  Say("--trap-fp does not reach the threads that block signals: " + std::to_string(deaf) + " of " +
      std::to_string(told + 1));
}

}  // namespace

void Begin(void (*on_trap)(int)) {
  report = on_trap;
  Handle(kSignal, OnTold, nullptr);
  Handle(SIGFPE, OnTrap, &outer_action);
  // End leaves our handler in the place of the default.
  if (outer_action.sa_sigaction == OnTrap) outer_action = {};
  // A trap that is blocked kills the process.
  sigset_t trap;
  sigemptyset(&trap);
  sigaddset(&trap, SIGFPE);
  pthread_sigmask(SIG_UNBLOCK, &trap, nullptr);
  trapping = kKinds;
  TellOtherThreads();
}

void End() {
  trapping = 0;
  TellOtherThreads();
  // A thread that was not reached, and would still trap, needs the handler.
  if (outer_action.sa_handler != SIG_DFL) sigaction(SIGFPE, &outer_action, nullptr);
  outer_action = {};
}

bool IsSwitchedOff() { return (_mm_getcsr() & trapping) != 0; }

void CatchUp() {
  if (report != nullptr) _mm_setcsr(Updated(_mm_getcsr()));
}

}  // namespace stagescope::float_traps
#else
void stagescope::float_traps::Begin(void (* /*on_trap*/)(int)) {}
void stagescope::float_traps::End() {}
bool stagescope::float_traps::IsSwitchedOff() { return false; }
void stagescope::float_traps::CatchUp() {}
#endif
