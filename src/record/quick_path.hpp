#pragma once

#include "base/limits.hpp"
#include "record/clock.hpp"
#include "record/recorder.hpp"
#include "record/thread_state.hpp"

// The usual entry and exit at level `time`: no lock, no allocation, no system call and no floating
// point, so there is nothing of the caller's to save. Whatever else they meet they leave,
// untouched, to the Recorder.
namespace stagescope {

inline ThreadState* QuickThread() {
  ThreadState* thread = ThreadState::IfMade();
  return thread != nullptr && thread->quick_epoch == Recorder::epoch() && thread->log->has_room()
             ? thread
             : nullptr;
}

// 0 if it cannot.
inline stagescope_call QuickBegin(const stagescope_stage* stage) {
  ThreadState* thread = QuickThread();
  if (thread == nullptr || stage == nullptr || stage->struct_size != sizeof *stage ||
      stage->name == nullptr || (stage->flags & STAGESCOPE_DETACHED) != 0) {
    return 0;
  }
  const OpenCall* parent = thread->Innermost();
  if (stage->parent != 0 && (parent = CallSlots::Find(stage->parent)) == nullptr) return 0;
  if (parent != nullptr &&
      (parent->session != thread->session || parent->depth + 1 >= kMaxNesting)) {
    return 0;
  }
  const Spot* spot = thread->spots.Find(parent == nullptr ? nullptr : parent->stage, *stage);
  if (spot == nullptr || !thread->has_room()) return 0;
  OpenCall& call = thread->Prepare(*spot, parent);
  if (spot->recorded && !thread->log->Begin(call, spot->entry_definition,
                                            {stage->meta, stage->meta_count}, Clock::NowNs())) {
    return 0;
  }
  return thread->Commit(true);
}

inline bool IsQuickCall(stagescope_call handle) {
  const ThreadState* thread = QuickThread();
  const OpenCall* call = CallSlots::Find(handle);
  return thread != nullptr && call != nullptr && call->session == thread->session;
}

inline bool QuickEnd(stagescope_call handle) {
  ThreadState* thread = QuickThread();
  OpenCall* call = CallSlots::Find(handle);
  if (thread == nullptr || call == nullptr || call->thread != thread ||
      call->session != thread->session || call->recorder_ns_before != thread->recorder_ns ||
      (!call->is_plain && call->timing.totals != nullptr)) {
    return false;
  }
  if (call->id != 0) {
    thread->log->End(*call, CallStatus::kEnded, call->is_plain ? nullptr : &call->work,
                     Clock::NowNs());
  }
  call->handle.store(0, std::memory_order_relaxed);
  thread->Release(*call);
  return true;
}

}  // namespace stagescope
