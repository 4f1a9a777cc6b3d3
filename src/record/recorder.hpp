#pragma once

#include <stagescope/stagescope.h>

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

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
  void CloseAtExit();

  stagescope_call Begin(const stagescope_stage* stage);
  void Capture(stagescope_call handle, int32_t role, const stagescope_field* field);
  void End(stagescope_call handle, CallStatus status);
  void RefuseMark(stagescope_call handle, const char* field, const char* fault);
  void SetFlushBeforeStop(void (*flush)()) { flush_before_stop_ = flush; }

 private:
  struct EndedCall {
    stagescope_call handle = 0;
    std::shared_ptr<OpenCall> call;
  };

  Recorder();
  std::shared_ptr<Session> Current();
  void PublishState();
  // Null, after reporting the misuse, if the call is not open.
  std::shared_ptr<OpenCall> Find(stagescope_call handle, const char* misuse, bool remove);
  void CloseAll(Ending ending);
  // Returns only if another thread is stopping the program already.
  void Stop(const std::string& message, int status);

  void BeforeFork();
  void AfterFork(bool in_child);

  std::mutex mutex_;
  std::shared_ptr<Session> launched_;  // By STAGESCOPE_TRACE.
  std::shared_ptr<Session> started_;   // By stagescope_start; while there is one, it is in force.
  bool started_is_off_ = false;
  std::unordered_map<std::string, unsigned> starts_;
  stagescope_call last_handle_ = 0;
  std::unordered_map<stagescope_call, std::shared_ptr<OpenCall>> open_;
  std::array<EndedCall, 64> lately_ended_;  // To name a call that is used after its end.
  std::atomic<void (*)()> flush_before_stop_ = nullptr;
};

}  // namespace stagescope
