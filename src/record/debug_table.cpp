#include "record/debug_table.hpp"

#include <sched.h>
#include <bit>

#include <atomic>
#include <cstddef>

#include "record/thread_state.hpp"

extern "C" [[gnu::noinline]] STAGESCOPE_EXPORT_ void stagescope_debug_stop_() {
  asm volatile("" ::: "memory");
}

namespace stagescope {
namespace {

struct DebugEvent {
  DebugReason reason;
  const OpenCall* call;
  uint64_t detail;
} debug_event;
std::atomic<bool> follows_next = false;

void CallDebugger(const DebugEvent& event) {
  static std::atomic_flag is_taken;
  while (is_taken.test_and_set()) sched_yield();
  debug_event = event;
  stagescope_debug_stop_();
  is_taken.clear();
}

}  // namespace

// The members' places cost nothing at run time, so a core shows the open stages of any recorded
// run. The first word of a std::string or a std::vector is its data, and a string's second its
// size.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
struct DebugTable {
  uint64_t version = 1;
  const void* latest_event = &debug_event;
  const void* next_is_followed = &follows_next;
  const void* threads = static_cast<const void*>(&ThreadState::all_);
  size_t next_thread = offsetof(ThreadState, next_);
  size_t thread_id = offsetof(ThreadState, system_id_);
  size_t bottom = offsetof(ThreadState, open_);
  size_t top = offsetof(ThreadState, top_);
  size_t handle = offsetof(OpenCall, handle);
  size_t stage = offsetof(OpenCall, stage);
  size_t number = offsetof(OpenCall, number);
  size_t description = offsetof(OpenCall, debug.description);
  size_t is_followed = offsetof(OpenCall, debug.is_followed);
  size_t path = offsetof(StageEntry, path);
};
#pragma GCC diagnostic pop

void StopInDebugger(DebugReason reason, const OpenCall& call, uint64_t detail) {
  CallDebugger({reason, &call, detail});
}

void TellDebuggerOfFailedCheck() { CallDebugger({DebugReason::kFailedCheck, nullptr, 0}); }

void StopAtStatement(double value) {
  CallDebugger({DebugReason::kStatement, nullptr, std::bit_cast<uint64_t>(value)});
}

bool DebuggerFollowsNext() { return follows_next && follows_next.exchange(false); }

}  // namespace stagescope

extern "C" {
STAGESCOPE_EXPORT_ constinit stagescope::DebugTable stagescope_debug_table_;
}
