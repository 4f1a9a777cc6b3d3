#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "trace/batch.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// Adds the calls of one process to a trace, from events that threads may have written out of order.
// Members throw DamageError.
class CallTable {
 public:
  explicit CallTable(Trace& trace) : trace_(trace) {}

  // The stage and the site of `begin` are numbered as in the trace.
  void Begin(BeginEvent& begin);
  void End(const EndEvent& end);
  // kNone if no such call has begun.
  [[nodiscard]] CallId Find(uint64_t id) const;
  // Applies what came before the call that it cites.
  void Finish();

 private:
  bool Apply(const EndEvent& end);

  Trace& trace_;
  // Our ids count up, in the process or in each thread. Any others go to the map.
  std::vector<std::vector<CallId>> by_thread_;
  std::unordered_map<uint64_t, CallId> scattered_;
  std::vector<std::pair<CallId, uint64_t>> early_children_;
  std::vector<EndEvent> early_ends_;
};

// Puts calls and captures in order of time, a parent first, and numbers the calls that have no
// number. Throws DamageError.
void OrderCalls(Trace& trace);

}  // namespace stagescope
