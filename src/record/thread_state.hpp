#pragma once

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
  ~ThreadState();

  // Leaves the session that it was in. Throws Error.
  void Join(Session& joined);

  // Calls may end out of order or on another thread, so the ended ones are dropped only here.
  OpenCall* Innermost() {
    for (; !open_.empty(); open_.pop_back()) {
      const auto [call, handle] = open_.back();
      if (call->handle.load(std::memory_order_relaxed) == handle) return call;
    }
    return nullptr;
  }
  [[nodiscard]] size_t open_count() const { return open_.size(); }

  [[nodiscard]] bool has_room() const {
    return free_ != nullptr && open_.size() < open_.capacity();
  }
  [[nodiscard]] bool has_many_free() const { return free_count_ > 4 * CallSlots::kBlockSlots; }
  // Throws Misuse.
  void MakeRoom();
  // Fills in the next free slot, which needs room, as a plain call. Commit then opens it.
  OpenCall& Prepare(const Spot& spot, const OpenCall* parent) {
    OpenCall& call = *free_;
    call.session = session;
    call.stage = spot.stage;
    call.thread = this;
    call.depth = parent == nullptr ? 0 : parent->depth + 1;
    call.number = kUnnumbered;
    call.id = 0;
    call.recorded_id = parent != nullptr && parent->session == session ? parent->recorded_id : 0;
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
    if (may_be_parent) open_.push_back({&call, handle});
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
  SpotCache spots;
  uint32_t number = 0;   // In the session.
  size_t forwarded = 0;  // The NVTX ranges that it has pushed and not popped.
  Buffer scratch;

 private:
  struct Open {
    OpenCall* call;
    stagescope_call handle;
  };

  void Leave() noexcept;

  // A pointer, since the main thread's object would be destroyed before the program's statics.
  static inline thread_local ThreadState* current_ = nullptr;
  std::vector<Open> open_;
  OpenCall* free_ = nullptr;
  size_t free_count_ = 0;
};

}  // namespace stagescope
