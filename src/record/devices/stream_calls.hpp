#pragma once

#include "record/devices/device_timer.hpp"
#include "record/say.hpp"

namespace stagescope {

// Puts a session's calls on streams, where it has them timed, and with `checks` checked.
// Thread-safe. `now` is when the program asked.
class StreamCalls {
 public:
  explicit StreamCalls(bool checks) : checks_(checks) {}

  void Enter(OpenCall& call, Stream stream, bool is_recorded, ThreadState& thread, uint64_t now);
  // False if the stream is being captured, or is not this thread's to use.
  bool Leave(OpenCall& call, ThreadState& thread, uint64_t now);
  // Takes the device times that are ready, or with `waits` all of them.
  void CollectTimes(bool waits);
  DeviceTimer& timer() { return timer_; }

 private:
  const bool checks_;
  DeviceTimer timer_;
  SaidOnce untimed_;
};

}  // namespace stagescope
