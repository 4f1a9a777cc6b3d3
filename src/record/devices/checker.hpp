#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "record/clock.hpp"
#include "record/devices/launch_log.hpp"
#include "record/thread_state.hpp"
#include "trace/settings.hpp"

namespace stagescope {

// Decides what a failed check, launch or assertion is blamed on, reports it, and takes the action
// that the user has chosen. There is one in the process. Thread-safe.
class Checker {
 public:
  static Checker& Instance();

  void SetAction(FailureAction action) { action_ = action; }
  // By an option, which goes before the program's choice.
  void ForceAction(FailureAction action) { forced_action_ = action; }

  // As the functions of checks.hpp.
  stagescope_outcome_ Check(const stagescope_place_& place, Api api, int status, const char* type,
                            const char* name);
  stagescope_outcome_ BeforeLaunch(stagescope_launch_& launch, int earlier_status);
  stagescope_outcome_ AfterLaunch(const stagescope_launch_& launch, int status);
  stagescope_outcome_ AssertionFailed(const stagescope_place_& place,
                                      std::span<const stagescope_value_> values);
  static void Print(const stagescope_place_& place, std::span<const stagescope_value_> values);
  void PrintState();

  // For the recorder, which reports and takes no action. `where` follows "noticed at".
  // `own_captures` of the open ones are over.
  void CheckAt(Stream stream, const std::string& where, int own_captures = 0);
  void Noticed(const DeviceError& fault, const std::string& where);

  // Whether a wait for the whole device might break a capture.
  [[nodiscard]] bool MayBeCapturing(Backend& backend, int own_captures = 0) const;

  std::mutex& launches_mutex() { return launches_.mutex(); }

  std::atomic<int> open_captures = 0;  // The open calls that began on a capturing stream.

 private:
  struct Report {
    const char* blame;
    std::string headline;
    ReportRows rows;
    bool is_fault = false;
    bool lists_launches = true;
    std::string next;
  };

  // Waits for the work so far, and returns its fault.
  std::optional<DeviceError> Settle(Stream stream, const std::string& where, int own_captures = 0);
  Report OfEarlierFault(const std::string& status, const std::string& where);
  std::string Text(Report report);
  // Returns its text.
  std::string Publish(Report report);
  stagescope_outcome_ Fail(const Report& report);

  std::atomic<FailureAction> action_ = FailureAction::kAbort;
  std::atomic<std::optional<FailureAction>> forced_action_;
  std::atomic<bool> has_fault_ = false;
  std::atomic<unsigned> reports_ = 0;
  LaunchLog launches_;

  // Under --check-device one thread at a time holds it, from before its launch until that has run.
  std::recursive_mutex turn_;
  std::string clean_at_;
  bool waited_for_all_ = true;
};

// Tells the thread's open calls that work goes to this stream.
void NoteUseOf(Stream stream, ThreadState& thread);

// Counts a scope as time in which the recorder waited for a device.
class WaitingTime {
 public:
  explicit WaitingTime(ThreadState& thread) : thread_(thread) {}
  ~WaitingTime() { thread_.waited_ns += std::max(Clock::NowNs(), start_) - start_; }
  WaitingTime(const WaitingTime&) = delete;
  WaitingTime& operator=(const WaitingTime&) = delete;

 private:
  ThreadState& thread_;
  uint64_t start_ = Clock::NowNs();
};

}  // namespace stagescope
