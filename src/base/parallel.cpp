#include "base/parallel.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/float_environment.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

thread_local bool inside_parallel_for = false;

// A thread starts with the mask of its maker. Signals are for the program's own threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &all, &saved_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t saved_{};
};

// The scheduler may leave a new thread waiting behind its maker for longer than the work takes.
void MoveOffThisCore(std::jthread& helper) {
  cpu_set_t others;
  const int core = sched_getcpu();
  if (core < 0 || core >= CPU_SETSIZE || sched_getaffinity(0, sizeof others, &others) != 0) return;
  CPU_CLR(static_cast<size_t>(core), &others);
  if (CPU_COUNT(&others) > 0)
    pthread_setaffinity_np(helper.native_handle(), sizeof others, &others);
}

size_t CountWorkers() {
  constexpr size_t kMostWorkers = 1024;
  if (const char* setting = std::getenv("STAGESCOPE_THREADS")) {
    if (const auto count = ParseNumber<size_t>(setting)) {
      return std::clamp<size_t>(*count, 1, kMostWorkers);
    }
  }
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  return static_cast<size_t>(CPU_COUNT(&allowed));
}

}  // namespace

size_t WorkerCount() {
  static constinit std::atomic<size_t> count = 0;
  if (count == 0) count = CountWorkers();
  return count;
}

void ParallelFor(size_t count, const std::function<void(size_t)>& work) {
  if (inside_parallel_for || count <= 1 || WorkerCount() == 1) {
    const DefaultFloatEnvironment environment;
    for (size_t i = 0; i < count; ++i) work(i);
    return;
  }
  std::atomic<size_t> next = 0;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  size_t failed_at = count;
  const auto drain = [&] {
    const DefaultFloatEnvironment environment;
    inside_parallel_for = true;
    for (size_t i = next++; i < count; i = next++) {
      try {
        work(i);
      } catch (...) {
        const std::scoped_lock lock(failure_mutex);
        if (i < failed_at) failure = std::current_exception();
        failed_at = std::min(failed_at, i);
        next = count;
      }
    }
    inside_parallel_for = false;
  };
  {
    std::mutex starting;
    std::vector<std::jthread> helpers;
    try {
      const std::scoped_lock lock(starting);
      const SignalsBlocked for_the_helpers;
      while (helpers.size() + 1 < std::min(count, WorkerCount())) {
        MoveOffThisCore(helpers.emplace_back([&] {
          drain();
          // Until it has been moved: the call would move its maker if the thread had ended.
          const std::scoped_lock wait(starting);
        }));
      }
    } catch (const std::system_error&) {
      drain();  // Out of threads: the ones that started share the work.
    }
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace stagescope
