#pragma once

#include <mutex>

// Clang checks these, in scripts/tidy. It needs a mutex and a lock that are annotated, which those
// of GCC's library are not.
#if defined(__clang__)
#define THREAD_SAFETY(attribute) __attribute__((attribute))
#else
#define THREAD_SAFETY(attribute)
#endif
#define GUARDED_BY(mutex) THREAD_SAFETY(guarded_by(mutex))
#define REQUIRES(mutex) THREAD_SAFETY(requires_capability(mutex))
#define NO_THREAD_SAFETY_ANALYSIS THREAD_SAFETY(no_thread_safety_analysis)

namespace stagescope {

class THREAD_SAFETY(capability("mutex")) Mutex : public std::mutex {};

class THREAD_SAFETY(scoped_lockable) MutexLock : std::unique_lock<std::mutex> {
 public:
  explicit MutexLock(Mutex& mutex) THREAD_SAFETY(acquire_capability(mutex)) : unique_lock(mutex) {}
  ~MutexLock() THREAD_SAFETY(release_capability()) = default;
  void Unlock() THREAD_SAFETY(release_capability()) { unlock(); }
};

}  // namespace stagescope
