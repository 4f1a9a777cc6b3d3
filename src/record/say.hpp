#pragma once

#include <unistd.h>

#include <set>
#include <string>

#include "base/mutex.hpp"
#include "trace/writer.hpp"

// What the recorder tells the user and the trace.
namespace stagescope {

// Prints "stagescope: MESSAGE" on standard error.
inline void Say(const std::string& message) {
  const std::string line = "stagescope: " + message + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

// For what would otherwise be said at every call. Thread-safe.
class SaidOnce {
 public:
  // Says the message and returns true, unless the subject has come up before.
  bool Say(const std::string& subject, const std::string& message) {
    const MutexLock lock(mutex_);
    const bool is_new = subjects_.insert(subject).second;
    if (is_new) stagescope::Say(message);
    return is_new;
  }

 private:
  Mutex mutex_;
  std::set<std::string> subjects_ GUARDED_BY(mutex_);
};

}  // namespace stagescope
