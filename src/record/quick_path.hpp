#pragma once

#include "base/limits.hpp"
#include "record/clock.hpp"
#include "record/recorder.hpp"
#include "record/thread_state.hpp"

// The usual entry and exit at level `time`: no lock, no allocation, no system call and no floating
// point, so there is nothing of the caller's to save. Whatever else they meet they leave,
// untouched, to the Recorder.
namespace stagescope {

// Each comes in two forms. The bare one makes no call, and so saves few registers: it serves a mark
// of literals with no meta values, and the cycle counter.
enum class Form : uint8_t { kBare, kGeneral };

template <Form kForm>
[[gnu::always_inline]] inline ThreadState* QuickThread() {
  ThreadState* thread = kForm == Form::kBare ? ThreadState::IfAtHand() : ThreadState::IfMade();
  const bool is_quick = thread != nullptr && thread->quick_epoch == Recorder::epoch() &&
                        thread->log->has_room() &&
                        (kForm == Form::kGeneral || Clock::uses_counter());
  return __builtin_expect(is_quick, 1) ? thread : nullptr;
}

template <Form kForm>
[[gnu::always_inline]] inline uint64_t QuickNow() {
  return kForm == Form::kBare ? Clock::CounterNs() : Clock::NowNs();
}

// 0 if it cannot.
template <Form kForm>
[[gnu::always_inline]] inline stagescope_call QuickBegin(const stagescope_stage* stage) {
  constexpr bool kBare = kForm == Form::kBare;
  ThreadState* thread = QuickThread<kForm>();
  if (thread == nullptr || stage == nullptr || stage->struct_size != sizeof *stage) return 0;
  if (kBare ? (stage->flags | stage->parent | stage->meta_count) != 0
            : stage->flags != 0 || stage->name == nullptr) {
    return 0;
  }
  const OpenCall* parent = thread->Innermost();
  if (!kBare && stage->parent != 0) {
    parent = CallSlots::Find(stage->parent);
    if (parent == nullptr) return 0;
  }
  if (parent != nullptr &&
      (parent->session != thread->session || parent->depth + 1 >= kMaxNesting)) {
    return 0;
  }
  const StageEntry* around = parent == nullptr ? nullptr : parent->stage;
  const Spot* spot =
      kBare ? thread->spots.FindLiteral(around, *stage) : thread->spots.Find(around, *stage);
  if (spot == nullptr || !thread->has_room()) return 0;
  const uint64_t parent_id = parent == nullptr ? 0 : parent->recorded_id;
  if (!spot->is_defined && (kBare || spot->recorded)) return 0;
  if (kBare && !thread->log->IsInnermost(parent_id)) return 0;
  OpenCall& call = thread->Prepare(*spot, parent, parent_id);
  if constexpr (kBare) {
    thread->log->BeginInnermost(call, spot->entry_definition, QuickNow<kForm>());
  } else if (spot->recorded &&
             !thread->log->Begin(call, spot->entry_definition, {stage->meta, stage->meta_count},
                                 QuickNow<kForm>())) {
    return 0;
  }
  return thread->Commit(true);
}

// The call, if it is open and belongs to the quick session of `thread`, which may be null.
[[gnu::always_inline]] inline OpenCall* QuickCall(const ThreadState* thread,
                                                  stagescope_call handle) {
  OpenCall* call = thread == nullptr ? nullptr : CallSlots::Find(handle);
  return call != nullptr && call->session == thread->session && call->thread == thread ? call
                                                                                       : nullptr;
}

template <Form kForm>
[[gnu::always_inline]] inline bool QuickEnd(stagescope_call handle) {
  ThreadState* thread = QuickThread<kForm>();
  OpenCall* call = QuickCall(thread, handle);
  if (call == nullptr || call->recorder_ns_before != thread->recorder_ns) return false;
  if (kForm == Form::kBare &&
      (!call->is_plain || call->id == 0 || !thread->log->IsInnermost(call->id))) {
    return false;
  }
  const uint64_t now = QuickNow<kForm>();
  if (thread->log->IsDue(now) && (kForm == Form::kBare || call->id != 0)) return false;
  if constexpr (kForm == Form::kBare) {
    thread->log->EndInnermost(*call, now);
  } else {
    if (!call->is_plain && (call->timing.totals != nullptr || call->device.stream)) return false;
    const Work* work = call->is_plain || call->work == Work{} ? nullptr : &call->work;
    if (call->id != 0) thread->log->End(*call, CallStatus::kEnded, work, now);
  }
  call->handle.store(0, std::memory_order_relaxed);
  thread->Release(*call);
  return true;
}

}  // namespace stagescope
