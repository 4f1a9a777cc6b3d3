#pragma once

#include <cstdint>
#include <vector>

#include "trace/trace.hpp"

namespace stagescope {

// The time of each call of a trace, without the recorder's own. That of a call on a stream is the
// device's, and a call around it lasts for that work too, even if it has returned before.
class CallTimes {
 public:
  // Throws Error if the format keeps no times.
  explicit CallTimes(const Trace& trace);

  [[nodiscard]] uint64_t InclusiveNs(CallId call) const { return Clamped(times_[call].inclusive); }
  // The time in which no call inside it was running.
  [[nodiscard]] uint64_t ExclusiveNs(CallId call) const { return Clamped(times_[call].exclusive); }
  // The recorder's time in the call, and not in those inside it.
  [[nodiscard]] uint64_t RecorderNs(CallId call) const {
    return recorder_.empty() ? 0 : Clamped(recorder_[call]);
  }
  // Whether the times added inside it come to more than it took.
  [[nodiscard]] bool IsOverdrawn(CallId call) const { return times_[call].exclusive < 0; }
  // A call that never ended lasts as long as its parent, or its process.
  [[nodiscard]] uint64_t EndNs(CallId call) const;
  [[nodiscard]] const Trace& trace() const { return trace_; }

 private:
  struct Times {
    int64_t inclusive = 0;
    int64_t exclusive = 0;
  };

  static uint64_t Clamped(int64_t ns) { return ns < 0 ? 0 : static_cast<uint64_t>(ns); }
  void MeasureWallTimes();
  void LeaveOutRecorder();
  void TakeDeviceTimes();

  const Trace& trace_;
  std::vector<uint64_t> process_ends_;
  std::vector<Times> times_;
  std::vector<int64_t> recorder_;
};

}  // namespace stagescope
