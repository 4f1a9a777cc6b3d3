#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "trace/batch.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// Adds calls and captures to a trace, from events that threads may have written out of order.
// Members throw DamageError.
class CallTable {
 public:
  explicit CallTable(Trace& trace) : trace_(trace) {}

  // Makes room for what an events file of this size can hold.
  void Reserve(uint64_t bytes, Level level);
  // The stage and the site of `begin` are numbered as in the trace. An event without a position in
  // the trace's files, being part of a batch, is held in memory.
  void Begin(BeginEvent& begin, std::optional<uint64_t> position);
  void End(const EndEvent& end, std::optional<uint64_t> position);
  void Add(const Capture& capture, uint64_t time_ns);
  // kNone if no such call of the latest process has begun.
  [[nodiscard]] CallId Find(uint64_t id) const;
  // Applies what came before the call that it cites.
  void FinishProcess();
  // Puts calls and captures in order of time, a parent first, and numbers the calls that have no
  // number.
  void FinishTrace();

 private:
  std::vector<uint16_t> SettleDepths();
  void Sort();

  Trace& trace_;
  // On the clock that the processes of a rank share, since they share a host.
  std::vector<uint64_t> entered_;
  std::vector<uint64_t> captured_;
  bool has_early_children_ = false;
  // Our ids count up, in the process or in each thread. Any others go to the map.
  std::vector<std::vector<CallId>> by_thread_;
  std::unordered_map<uint64_t, CallId> scattered_;
  std::vector<std::pair<CallId, uint64_t>> early_children_;
  std::vector<std::pair<EndEvent, std::optional<uint64_t>>> early_ends_;
};

}  // namespace stagescope
