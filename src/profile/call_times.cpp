#include "profile/call_times.hpp"

#include <algorithm>
#include <map>

#include <ranges>
#include "base/error.hpp"
#include "base/reserve.hpp"
#include "base/text.hpp"
#include "profile/intervals.hpp"

namespace stagescope {

CallTimes::CallTimes(const Trace& trace) : trace_(trace) {
  if (trace.calls().empty()) {
    const Process& process = trace.processes.front();
    throw Error(Quoted(trace.path) + " holds no calls: " +
                (process.whole()
                     ? "the program entered no stage that the filters and set_profiling keep"
                     : process.cut_reason));
  }
  if (trace.processes.front().origin.library_version.empty()) {
    throw Error(Quoted(trace.path) + " keeps no times. Record the program with `stagescope run`");
  }
  for (const Process& process : trace.processes) process_ends_.push_back(process.closed_ns);
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    uint64_t& end = process_ends_[trace.calls()[id].process];
    end = std::max({end, trace.BeginNs(id), trace.EndNs(id)});
  }
  MeasureWallTimes();
  LeaveOutRecorder();
  TakeDeviceTimes();
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    const auto added = trace.WorkOf(id).added_ns;
    if (!added) continue;
    times_[id] = {static_cast<int64_t>(*added), static_cast<int64_t>(*added)};
    if (const CallId parent = trace.calls()[id].parent; parent != kNone) {
      times_[parent].exclusive -= static_cast<int64_t>(*added);
    }
  }
}

uint64_t CallTimes::EndNs(CallId call) const {
  const uint64_t begin = trace_.BeginNs(call);
  for (CallId at = call; at != kNone; at = trace_.calls()[at].parent) {
    const uint64_t end = trace_.EndNs(at);
    if (trace_.calls()[at].status != CallStatus::kOpen && (at == call || end >= begin)) {
      return std::max(end, begin);
    }
  }
  return process_ends_[trace_.calls()[call].process];
}

// Calls come in order of entry, so one pass takes the union of those inside each.
void CallTimes::MeasureWallTimes() {
  std::vector<uint64_t> covered_until;
  ReserveLarge(covered_until, trace_.calls().size());
  ReserveLarge(times_, trace_.calls().size());
  for (CallId id = 0; id < trace_.calls().size(); ++id) {
    const Call& call = trace_.calls()[id];
    const uint64_t begin = trace_.BeginNs(id);
    const uint64_t end = EndNs(id);
    const auto wall = static_cast<int64_t>(end - begin);
    times_.push_back({wall, wall});
    covered_until.push_back(begin);
    if (call.parent == kNone) continue;
    const uint64_t from = std::max(begin, covered_until[call.parent]);
    const uint64_t until = std::min(end, EndNs(call.parent));
    if (until <= from) continue;
    times_[call.parent].exclusive -= static_cast<int64_t>(until - from);
    covered_until[call.parent] = until;
  }
}

void CallTimes::TakeDeviceTimes() {
  if (trace_.device_times.empty()) return;
  std::map<CallId, Intervals> inside;
  for (const DeviceTime& time : trace_.device_times) {
    const auto ns = static_cast<int64_t>(time.duration_ns - time.recorder_ns);
    times_[time.call] = {ns, ns};
    for (CallId at = trace_.calls()[time.call].parent; at != kNone;
         at = trace_.calls()[at].parent) {
      inside[at].Add(time.begin_ns, time.begin_ns + time.duration_ns);
    }
  }
  for (auto& [call, work] : inside) {
    const DeviceTime* time = trace_.DeviceTimeOf(call);
    const uint64_t begin = time != nullptr ? time->begin_ns : trace_.BeginNs(call);
    const uint64_t end = time != nullptr ? begin + time->duration_ns : EndNs(call);
    work.Add(begin, end);
    times_[call].inclusive += static_cast<int64_t>(work.Covered() - (end - begin));
    if (time != nullptr) times_[call].exclusive = times_[call].inclusive;
  }
  for (CallId id = 0; id < trace_.calls().size(); ++id) {
    const CallId parent = trace_.calls()[id].parent;
    if (parent == kNone || trace_.DeviceTimeOf(parent) == nullptr) continue;
    times_[parent].exclusive =
        std::max<int64_t>(times_[parent].exclusive - times_[id].inclusive, 0);
  }
}

// A call's own count covers its thread. Where workers record too, it waits for the one that is
// delayed the most.
void CallTimes::LeaveOutRecorder() {
  const auto has_delay = [&](CallId id) { return trace_.WorkOf(id).recorder_ns > 0; };
  if (std::ranges::none_of(std::views::iota(0U, static_cast<CallId>(trace_.calls().size())),
                           has_delay))
    return;
  recorder_.resize(trace_.calls().size());
  // By parent, then by thread: the delays that its own count does not hold.
  std::map<CallId, std::map<uint32_t, int64_t>> further;
  std::vector<int64_t> inside(trace_.calls().size());
  for (auto id = static_cast<CallId>(trace_.calls().size()); id-- > 0;) {
    const Call& call = trace_.calls()[id];
    // One that never ended, or ended on another thread, has no count of its own.
    const int64_t counted =
        std::max(static_cast<int64_t>(trace_.WorkOf(id).recorder_ns), inside[id]);
    recorder_[id] = counted - inside[id];
    int64_t delay = 0;
    if (const auto delays = further.extract(id)) {
      int64_t most = inside[id];
      for (const auto& [thread, ns] : delays.mapped()) {
        most = std::max(most, ns + (thread == call.thread ? inside[id] : 0));
      }
      delay = most - inside[id];
    }
    Times& times = times_[id];
    times.exclusive = std::max<int64_t>(times.exclusive - recorder_[id], 0);
    times.inclusive = std::max(times.inclusive - counted - delay, times.exclusive);
    if (call.parent == kNone) continue;
    const bool same_thread = trace_.calls()[call.parent].thread == call.thread;
    if (same_thread) inside[call.parent] += counted;
    if (const int64_t unseen = delay + (same_thread ? 0 : counted); unseen > 0) {
      further[call.parent][call.thread] += unseen;
    }
  }
}

}  // namespace stagescope
