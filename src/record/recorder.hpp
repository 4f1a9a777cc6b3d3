#pragma once

#include <stagescope/stagescope.h>

#include <functional>
#include <string>

#include "base/mutex.hpp"
#include "record/profiler.hpp"
#include "record/session.hpp"

namespace stagescope {

// The process's one recorder: which session is in force, and which calls are open. Thread-safe.
// The members that serve marks throw nothing.
class Recorder {
 public:
  // Never destroyed, since other threads and static destructors may still open stages at exit.
  static Recorder& Instance();

  // Both throw Error.
  void RecordFromEnvironment(const std::string& trace);
  void Start(const std::string& trace, Options options);
  // Returns what went wrong since Start, if anything did.
  std::string Finish();
  // Returns the exit status that --against calls for.
  int CloseAll(Ending ending);

  // For the variables that work without STAGESCOPE_TRACE. Throws Error.
  void FollowWithoutTrace(Options options);
  // Null while marks do nothing.
  [[nodiscard]] Session* current() const { return current_; }
  // At exit, while the devices' runtimes are still there to be asked.
  void CollectDeviceTimes();
  // Call it after the profiler's selection or observers have changed.
  void ProfilingChanged();
  Profiler& profiler() { return profiler_; }
  void SetFlushBeforeStop(void (*flush)()) { flush_before_stop_ = flush; }

  // It changes whenever what a thread has cached may no longer hold.
  static uint64_t epoch() { return epoch_.load(std::memory_order_relaxed); }

  // The marks. `added` is given for a call that stands for a time measured elsewhere.
  stagescope_call Begin(const stagescope_stage* stage, std::optional<double> added = {});
  void Capture(stagescope_call handle, int32_t role, const stagescope_field* field);
  // Runs what captures the fields of an open call, as the recorder's own time.
  void WithCall(stagescope_call handle, const std::function<void(OpenCall&)>& work);
  void Declare(stagescope_call handle, int32_t kind, uint64_t bytes, uint64_t operations);
  void OnStream(stagescope_call handle, stagescope_stream stream, int device);
  void SetState(stagescope_call handle, const char* name, const std::string& text);
  void End(stagescope_call handle, CallStatus status);
  void RefuseMark(stagescope_call handle, const char* field, const char* fault);

 private:
  Recorder();
  void PublishState() REQUIRES(mutex_);
  // Returns only if another thread is stopping the program already.
  void Stop(const std::string& message, int status);

  // Null, after reporting the misuse, if the call is not open.
  OpenCall* Find(stagescope_call handle, const char* misuse);
  const OpenCall* ParentOf(const stagescope_stage& stage, ThreadState& thread);
  Spot& SpotOf(const StageMark& mark, const OpenCall* parent, ThreadState& thread);
  void Finish(OpenCall& call, CallStatus status, ThreadState& thread);

  void BeforeFork() NO_THREAD_SAFETY_ANALYSIS;
  void AfterFork(bool in_child) NO_THREAD_SAFETY_ANALYSIS;

  Mutex mutex_;
  static inline std::atomic<uint64_t> epoch_ = 1;
  Session* launched_ GUARDED_BY(mutex_) = nullptr;  // By STAGESCOPE_TRACE.
  Session* started_ GUARDED_BY(mutex_) =
      nullptr;  // By stagescope_start; while there is one, it is in force.
  Session* traceless_ GUARDED_BY(mutex_) = nullptr;  // For when there is neither.
  std::atomic<Session*> current_ = nullptr;
  uint32_t recordings_ GUARDED_BY(mutex_) = 0;
  Profiler profiler_;
  std::atomic<void (*)()> flush_before_stop_ = nullptr;
};

}  // namespace stagescope
