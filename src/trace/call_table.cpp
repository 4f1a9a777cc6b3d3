#include "trace/call_table.hpp"

#include <algorithm>
#include <numeric>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

constexpr uint64_t kCountMask = (uint64_t{1} << kCallBits) - 1;
constexpr uint64_t kLargestGap = 1024;

// Whatever the clocks of two threads said, no call begins before its parent.
std::vector<uint16_t> SettleDepths(Trace& trace) {
  std::vector<uint16_t> depths(trace.calls.size());
  std::vector<CallId> unsettled;
  for (CallId id = 0; id < trace.calls.size(); ++id) {
    for (CallId at = id; at != kNone && depths[at] == 0; at = trace.calls[at].parent) {
      unsettled.push_back(at);
      if (unsettled.size() > kMaxNesting) {
        throw DamageError(Quoted(trace.path) +
                          " is damaged: its calls nest without end. Record the run again");
      }
    }
    for (; !unsettled.empty(); unsettled.pop_back()) {
      Call& call = trace.calls[unsettled.back()];
      depths[unsettled.back()] = 1;
      if (call.parent == kNone) continue;
      depths[unsettled.back()] += std::min<uint16_t>(depths[call.parent], kMaxNesting);
      call.begin_ns = std::max(call.begin_ns, trace.calls[call.parent].begin_ns);
    }
  }
  return depths;
}

void Rearrange(Trace& trace, const std::vector<CallId>& order) {
  std::vector<CallId> position(order.size());
  for (CallId i = 0; i < order.size(); ++i) position[order[i]] = i;
  std::vector<Call> sorted;
  sorted.reserve(order.size());
  for (const CallId id : order) {
    Call& call = sorted.emplace_back(trace.calls[id]);
    if (call.parent != kNone) call.parent = position[call.parent];
  }
  trace.calls = std::move(sorted);
  for (Capture& capture : trace.captures) capture.call = position[capture.call];
  for (DeviceTime& time : trace.device_times) time.call = position[time.call];
  for (Remark& remark : trace.remarks) {
    if (remark.call != kNone) remark.call = position[remark.call];
  }
}

}  // namespace

CallId CallTable::Find(uint64_t id) const {
  const uint64_t thread = id >> kCallBits;
  const uint64_t count = id & kCountMask;
  if (thread < by_thread_.size() && count < by_thread_[thread].size() &&
      by_thread_[thread][count] != kNone) {
    return by_thread_[thread][count];
  }
  if (scattered_.empty()) return kNone;
  const auto found = scattered_.find(id);
  return found == scattered_.end() ? kNone : found->second;
}

void CallTable::Begin(BeginEvent& begin) {
  if (begin.meta.size() > kMaxMetaValues || begin.call == 0 || Find(begin.call) != kNone) {
    throw DamageError("a call is malformed");
  }
  if (trace_.calls.size() + 2 >= kNone) {
    throw Error(Quoted(trace_.path) + " is over the limit of 4 billion calls. Record with --stage");
  }
  const CallId parent = Find(begin.parent);
  const CallId id = trace_.AddCall({.stage = begin.stage,
                                    .parent = parent,
                                    .process = static_cast<uint32_t>(trace_.processes.size() - 1),
                                    .thread = begin.thread,
                                    .site = begin.site,
                                    .status = CallStatus::kOpen,
                                    .number = begin.number,
                                    .begin_ns = begin.time_ns},
                                   begin.meta);
  if (parent == kNone && begin.parent != 0) early_children_.emplace_back(id, begin.parent);

  const uint64_t thread = begin.call >> kCallBits;
  const uint64_t count = begin.call & kCountMask;
  if (thread >= by_thread_.size() && thread < by_thread_.size() + kLargestGap) {
    by_thread_.resize(thread + 1);
  }
  if (thread >= by_thread_.size() || count >= by_thread_[thread].size() + kLargestGap) {
    scattered_[begin.call] = id;
    return;
  }
  while (by_thread_[thread].size() <= count) by_thread_[thread].push_back(kNone);
  by_thread_[thread][count] = id;
}

void CallTable::End(const EndEvent& end) {
  if (!Apply(end)) early_ends_.push_back(end);
}

bool CallTable::Apply(const EndEvent& end) {
  const CallId id = Find(end.call);
  if (id == kNone) return false;
  Call& call = trace_.calls[id];
  call.status = end.status;
  call.end_ns = end.time_ns;
  if (end.work == Work{}) return true;
  if (trace_.work.back() != end.work) trace_.work.push_back(end.work);
  call.work = static_cast<uint32_t>(trace_.work.size() - 1);
  return true;
}

void CallTable::Finish() {
  for (const EndEvent& end : early_ends_) Apply(end);
  for (const auto& [child, parent] : early_children_) trace_.calls[child].parent = Find(parent);
}

void OrderCalls(Trace& trace) {
  // The processes of a rank share a host, and so a clock, which interleaves them.
  const auto moment = [&](uint32_t process, uint64_t time_ns) {
    const Origin& origin = trace.processes[process].origin;
    return std::pair(origin.rank, origin.started_clock_ns + time_ns);
  };
  const auto entry = [&](const Call& call) { return moment(call.process, call.begin_ns); };
  bool in_order = true;
  for (CallId id = 0; id < trace.calls.size() && in_order; ++id) {
    const Call& call = trace.calls[id];
    in_order = (call.parent == kNone || call.parent < id) &&
               (id == 0 || entry(trace.calls[id - 1]) <= entry(call));
  }
  if (!in_order) {
    const std::vector<uint16_t> depths = SettleDepths(trace);
    std::vector<CallId> order(trace.calls.size());
    std::iota(order.begin(), order.end(), CallId{0});
    std::ranges::stable_sort(
        order, {}, [&](CallId id) { return std::pair(entry(trace.calls[id]), depths[id]); });
    Rearrange(trace, order);
  }
  const auto captured = [&](const Capture& capture) {
    return moment(trace.calls[capture.call].process, capture.time_ns);
  };
  if (!std::ranges::is_sorted(trace.captures, {}, captured)) {
    std::ranges::stable_sort(trace.captures, {}, captured);
  }
  std::ranges::sort(trace.device_times, {}, &DeviceTime::call);
  std::vector<std::vector<uint64_t>> counts(trace.processes.size());
  for (Call& call : trace.calls) {
    if (call.number != kUnnumbered) continue;
    counts[call.process].resize(trace.stages.size());
    call.number = counts[call.process][call.stage]++;
  }
}

}  // namespace stagescope
