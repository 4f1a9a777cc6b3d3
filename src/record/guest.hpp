#pragma once

#include <cerrno>
#include <string>

#include "base/float_environment.hpp"
#include "record/recorder.hpp"

namespace stagescope {

// Runs `work` on the recorder and leaves no mark on the caller. Returns the message of an
// exception.
template <class Work>
const char* AsGuest(Work work) noexcept {
  const int saved_errno = errno;
  const char* failure = nullptr;
  try {
    const DefaultFloatEnvironment environment;
    try {
      work(Recorder::Instance());
    } catch (const std::exception& error) {
      thread_local std::string message;
      message = error.what();
      failure = message.c_str();
    }
  } catch (...) {
    failure = "out of memory";
  }
  errno = saved_errno;
  return failure;
}

}  // namespace stagescope
