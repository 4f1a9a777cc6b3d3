#include "trace/call_table.hpp"

#include <algorithm>
#include <numeric>

#include <utility>
#include "base/limits.hpp"
#include "base/reserve.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

constexpr uint64_t kCountMask = (uint64_t{1} << kCallBits) - 1;
constexpr uint64_t kLargestGap = 1024;

}  // namespace

void CallTable::Reserve(uint64_t bytes, Level level) {
  constexpr uint64_t kSmallestCaptureBytes = 60;
  const uint64_t calls = bytes / (level == Level::kTime ? 3 : 40);
  ReserveLarge(trace_.calls_, calls);
  ReserveLarge(trace_.ends_, calls);
  ReserveLarge(trace_.last_captures_, calls);
  ReserveLarge(entered_, calls);
  if (level == Level::kTime) {
    ReserveLarge(trace_.held_, calls);
    return;
  }
  ReserveLarge(trace_.captures_, bytes / kSmallestCaptureBytes);
  ReserveLarge(captured_, bytes / kSmallestCaptureBytes);
}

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

void CallTable::Begin(BeginEvent& begin, std::optional<uint64_t> position) {
  if (begin.meta.size() > kMaxMetaValues || begin.call == 0 || Find(begin.call) != kNone) {
    throw DamageError("a call is malformed");
  }
  const CallId parent = Find(begin.parent);
  const Call call{.stage = begin.stage,
                  .parent = parent,
                  .process = static_cast<uint32_t>(trace_.processes.size() - 1),
                  .thread = begin.thread,
                  .site = begin.site,
                  .status = CallStatus::kOpen,
                  .number = begin.number};
  const CallId id =
      position ? trace_.Append(call, {*position + Trace::kOnDisk})
               : trace_.AddCall(call, {.begin_ns = begin.time_ns, .meta = std::move(begin.meta)});
  entered_.push_back(trace_.processes.back().origin.started_clock_ns + begin.time_ns);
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

void CallTable::End(const EndEvent& end, std::optional<uint64_t> position) {
  const CallId id = Find(end.call);
  if (id == kNone) {
    early_ends_.emplace_back(end, position);
    return;
  }
  trace_.SetStatus(id, end.status);
  if (!position) {
    trace_.HoldEnd(id, end.time_ns, end.work);
    return;
  }
  trace_.ends_[id].end = *position + Trace::kOnDisk;
}

void CallTable::Add(const Capture& capture, uint64_t time_ns) {
  trace_.AddCapture(capture);
  captured_.push_back(trace_.processes.back().origin.started_clock_ns + time_ns);
}

void CallTable::FinishProcess() {
  for (const auto& [end, position] : std::exchange(early_ends_, {})) End(end, position);
  for (const auto& [child, parent] : early_children_) trace_.calls_[child].parent = Find(parent);
  has_early_children_ = has_early_children_ || !early_children_.empty();
  early_ends_.clear();
  early_children_.clear();
  by_thread_.clear();
  scattered_.clear();
}

// Whatever the clocks of two threads said, no call begins before its parent.
std::vector<uint16_t> CallTable::SettleDepths() {
  const std::vector<Call>& calls = trace_.calls();
  std::vector<uint16_t> depths(calls.size());
  std::vector<CallId> unsettled;
  for (CallId id = 0; id < calls.size(); ++id) {
    for (CallId at = id; at != kNone && depths[at] == 0; at = calls[at].parent) {
      unsettled.push_back(at);
      if (unsettled.size() > kMaxNesting) {
        throw DamageError(Quoted(trace_.path) +
                          " is damaged: its calls nest without end. Record the run again");
      }
    }
    for (; !unsettled.empty(); unsettled.pop_back()) {
      const CallId call = unsettled.back();
      const CallId parent = calls[call].parent;
      depths[call] = 1;
      if (parent == kNone) continue;
      depths[call] += std::min<uint16_t>(depths[parent], kMaxNesting);
      if (entered_[call] >= entered_[parent]) continue;
      entered_[call] = entered_[parent];
      uint64_t& begin = trace_.ends_[call].begin;
      if (begin < Trace::kOnDisk) begin = trace_.BeginNs(parent) & ~Trace::kOnDisk;
    }
  }
  return depths;
}

void CallTable::Sort() {
  const std::vector<uint16_t> depths = SettleDepths();
  const auto entry = [&](CallId id) {
    // Calls that a coarse clock does not tell apart stay as they are, if each follows its parent.
    return std::tuple(trace_.RankOf(id), entered_[id], has_early_children_ ? depths[id] : 0);
  };
  const auto capture = [&](CaptureId id) {
    return std::pair(trace_.RankOf(trace_.CallOf(id)), captured_[id]);
  };
  const auto is_in_order = [](size_t count, auto key) {
    for (uint32_t id = 1; id < count; ++id) {
      if (key(id) < key(id - 1)) return false;
    }
    return true;
  };
  const auto order = [](size_t count, auto key) {
    std::vector<uint32_t> ids(count);
    std::iota(ids.begin(), ids.end(), 0U);
    std::ranges::stable_sort(ids, {}, key);
    return ids;
  };
  if (is_in_order(entered_.size(), entry) && is_in_order(captured_.size(), capture)) return;
  trace_.Rearrange(order(entered_.size(), entry), order(captured_.size(), capture));
}

void CallTable::FinishTrace() {
  Sort();
  std::ranges::sort(trace_.device_times, {}, &DeviceTime::call);
  std::vector<std::vector<uint64_t>> counts(trace_.processes.size());
  for (Call& call : trace_.calls_) {
    if (call.number != kUnnumbered) continue;
    counts[call.process].resize(trace_.stages().size());
    call.number = counts[call.process][call.stage]++;
  }
}

}  // namespace stagescope
