#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/buffer.hpp"
#include "record/open_call.hpp"
#include "record/spots.hpp"
#include "record/time_log.hpp"

namespace stagescope {

// What the recorder keeps for one thread. Only that thread uses it.
class ThreadState {
 public:
  static ThreadState& Get();
  static ThreadState* IfMade() { return current_; }
  // Thread-local storage costs a call in a shared library. This table costs none, and may miss.
  static ThreadState* IfAtHand() {
    const void* self = __builtin_thread_pointer();
    ThreadState* state = SlotOf(self).load(std::memory_order_acquire);
    return state != nullptr && state->owner_.load(std::memory_order_relaxed) == self ? state
                                                                                     : nullptr;
  }
  // Around fork: the child's new threads may be given the addresses of the parent's.
  static void ForgetOtherThreads();

  // Leaves the session that it was in. Throws Error.
  void Join(Session& joined);

  // Calls may end out of order or on another thread, so the ended ones are dropped only here.
  OpenCall* Innermost() {
    for (; top_ != open_.data(); --top_) {
      const auto [call, handle] = top_[-1];
      if (call->handle.load(std::memory_order_relaxed) == handle) return call;
    }
    return nullptr;
  }
  // From the outermost.
  template <class Visit>
  void ForEachOpen(Visit visit) const {
    for (const Open* open = open_.data(); open != top_; ++open) {
      if (open->call->handle.load(std::memory_order_relaxed) == open->handle) visit(*open->call);
    }
  }
  [[nodiscard]] size_t open_count() const { return static_cast<size_t>(top_ - open_.data()); }

  [[nodiscard]] bool has_room() const {
    return free_ != nullptr && top_ != std::to_address(open_.end());
  }
  [[nodiscard]] bool has_many_free() const { return free_count_ > 4 * CallSlots::kBlockSlots; }
  // Throws Misuse.
  void MakeRoom();
  // Fills in the next free slot, which needs room, as a plain call. Commit then opens it.
  OpenCall& Prepare(const Spot& spot, const OpenCall* parent, uint64_t parent_id) {
    OpenCall& call = *free_;
    call.session = session;
    call.stage = spot.stage;
    call.thread = this;
    call.depth = parent == nullptr ? 0 : parent->depth + 1;
    call.number = kUnnumbered;
    call.id = 0;
    call.recorded_id = parent_id;
    call.recorder_ns_before = recorder_ns;
    call.is_plain = true;
    return call;
  }
  stagescope_call Commit(bool may_be_parent) {
    OpenCall& call = *free_;
    free_ = call.next_free;
    --free_count_;
    const stagescope_call handle = call.latest_handle += uint64_t{1} << OpenCall::kIndexBits;
    call.handle.store(handle, std::memory_order_release);
    if (may_be_parent) *top_++ = {&call, handle};
    return handle;
  }
  // Takes back the slot of a call that has ended.
  void Release(OpenCall& call) {
    call.next_free = free_;
    free_ = &call;
    ++free_count_;
  }

  // While this is the recorder's epoch, `session` is in force and its calls are plain.
  uint64_t quick_epoch = 0;
  uint64_t epoch = 0;  // Of `spots`.
  Session* session = nullptr;
  std::shared_ptr<TimeLog> log;  // Null unless the session writes a trace at level `time`.
  uint64_t recorder_ns = 0;      // The time that the recorder has taken on this thread.
  uint64_t waited_ns = 0;        // And the time that it has waited for devices.
  SpotCache spots;
  uint32_t number = 0;   // In the session.
  size_t forwarded = 0;  // The NVTX ranges that it has pushed and not popped.
  Buffer scratch;

 private:
  friend struct DebugTable;

  struct Open {
    OpenCall* call;
    stagescope_call handle;
  };

  static std::atomic<ThreadState*>& SlotOf(const void* thread) {
    return by_thread_[(reinterpret_cast<uintptr_t>(thread) * 0x9E3779B97F4A7C15U) >> 54U];
  }
  void Leave() noexcept;
  // At the thread's end. Another thread may be looking at the object, so it is kept for reuse.
  void Retire() noexcept;

  // A pointer, since the main thread's object would be destroyed before the program's statics.
  static inline thread_local ThreadState* current_ = nullptr;
  static inline std::array<std::atomic<ThreadState*>, 1024> by_thread_{};
  static inline ThreadState* retired_ = nullptr;  // Under the lock of CallSlots.
  static inline ThreadState* all_ = nullptr;      // Likewise. A debugger walks it.
  ThreadState* next_ = nullptr;
  int64_t system_id_ = 0;
  ThreadState* next_retired_ = nullptr;
  std::atomic<const void*> owner_ = nullptr;
  std::vector<Open> open_;  // A stack, up to `top_`.
  Open* top_ = nullptr;
  OpenCall* free_ = nullptr;
  size_t free_count_ = 0;
};

}  // namespace stagescope
