#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "base/mutex.hpp"
#include "record/debugger/call_finder.hpp"
#include "record/debugger/statement_stop.hpp"

namespace stagescope {

// The recorder's part in `stagescope debug`. It picks the call, since a condition in gdb would cost
// half a millisecond at every other one, and describes the open calls for gdb to read.
class Debugger {
 public:
  static constexpr const char* kVariable = "STAGESCOPE_DEBUG_";

  // Null unless the program was started by `stagescope debug`.
  static Debugger* Get() { return instance_; }
  // Throws Error.
  static void Start(std::string_view request);

  // `recording` counts the program's own recordings from 1, and is 0 outside them.
  void Describe(OpenCall& call, const OpenCall* parent, const StageMark& mark, uint32_t rank,
                uint32_t recording);
  // These may stop in gdb. They are called outside the recorder's locks.
  void AfterBegin(stagescope_call handle);
  void AfterMark(stagescope_call handle, int32_t role, const stagescope_field* field);
  void BeforeEnd(stagescope_call handle, CallStatus status);
  void AtExit();
  // `is_in_chosen` is whether the call of --at is open around it.
  void AfterAssignment(const char* statement, double value, bool is_in_chosen);
  [[nodiscard]] bool wants_statements() const { return statement_.has_value(); }

 private:
  static inline Debugger* instance_ = nullptr;
  std::optional<CallFinder> at_;
  std::optional<StatementStop> statement_;
  std::atomic<bool> has_met_statement_ = false;
  std::string watched_;
  bool traps_ = false;
  uint32_t recording_ = 0;
  std::atomic<bool> has_chosen_ = false;
  std::atomic<bool> has_looked_ = false;

  Mutex mutex_;
  size_t trapping_calls_ GUARDED_BY(mutex_) = 0;
};

}  // namespace stagescope
