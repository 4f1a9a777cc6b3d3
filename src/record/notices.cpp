#include "record/notices.hpp"

#include <unistd.h>

namespace stagescope {

void Say(const std::string& message) {
  const std::string line = "stagescope: " + message + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

bool Notices::SayOnce(const std::string& subject, const std::string& message) {
  const std::scoped_lock lock(mutex_);
  const bool is_new = subjects_.insert(subject).second;
  if (is_new) Say(message);
  return is_new;
}

}  // namespace stagescope
