#pragma once

#include <atomic>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "base/mutex.hpp"
#include "device/backend.hpp"
#include "record/thread_state.hpp"
#include "trace/writer.hpp"

namespace stagescope {

// What is known of one stream, under the lock of its DeviceTimer.
struct Lane {
  enum class Point : uint8_t { kBegin, kEnd, kPause, kResume };
  struct Waiting {
    void* marker;
    Point point;
    uint64_t call;
    uint64_t enqueue_ns;
  };
  struct Begun {
    int64_t ns;
    int64_t paused_before_ns;
  };

  DeviceClock* clock = nullptr;
  uint32_t definition = 0;
  std::list<Waiting> waiting;
  std::map<uint64_t, Begun> begun;  // By call.
  std::optional<int64_t> paused_since_ns;
  int64_t paused_ns = 0;
};

// The call's stream as this thread can name it: none if it has none, or is another thread's own.
Stream StreamOf(const OpenCall& call, const ThreadState& thread);

// Times calls by markers on their streams, which it reads once they have been passed. Thread-safe.
class DeviceTimer {
 public:
  // Keeps a scope, in which the recorder holds the program up, out of the device times of the calls
  // that are open on this thread, and of `call`.
  class Pause {
   public:
    Pause(DeviceTimer& timer, const ThreadState& thread, const OpenCall& call);
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    DeviceTimer& timer_;
    std::map<Lane*, Stream> paused_;
  };

  // Before the first lane.
  void WriteTo(TraceWriter& writer) { writer_ = &writer; }

  // These throw DeviceError.
  Lane& LaneOf(Stream stream, const Track& track);
  void Mark(Lane& lane, Stream stream, Lane::Point point, uint64_t call = 0,
            uint64_t enqueue_ns = 0);

  // Reads the markers that have been passed, and never waits. It returns a fault that it ran into.
  [[nodiscard]] std::optional<DeviceError> Collect(bool flushes);
  // The same, but it waits for them all.
  [[nodiscard]] std::optional<DeviceError> CollectAll();

 private:
  void Take(Lane& lane, const Lane::Waiting& marker, int64_t ns) REQUIRES(mutex_);

  TraceWriter* writer_ = nullptr;
  std::atomic<bool> is_used_ = false;
  Mutex mutex_;
  std::vector<DeviceClock*> clocks_ GUARDED_BY(mutex_);
  std::map<std::pair<DeviceClock*, uint64_t>, Lane> lanes_ GUARDED_BY(mutex_);
  std::vector<Lane*> busy_ GUARDED_BY(mutex_);
  std::string frames_ GUARDED_BY(mutex_);
  uint64_t due_ns_ GUARDED_BY(mutex_) = 0;
};

}  // namespace stagescope
