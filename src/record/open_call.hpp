#pragma once

#include <stagescope/stagescope.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "record/marks.hpp"
#include "trace/batch.hpp"

namespace stagescope {

class Session;
class ThreadState;
struct Lane;
struct Totals;

// One path in one session.
struct StageEntry {
  std::string path;
  std::atomic<uint64_t> calls = 0;
  bool kept = false;
  std::optional<uint32_t> definition;  // Under the lock of its Session.
};

// A slot for a call that has begun and not ended. Slots are reused and never freed, so a stale
// handle is told by its number and cannot lead to freed memory.
struct OpenCall {
  static constexpr unsigned kIndexBits = 22;

  std::atomic<stagescope_call> handle = 0;  // 0 once the call has ended.
  stagescope_call latest_handle = 0;        // The slot's index, and above it a count of its uses.
  Session* session = nullptr;
  StageEntry* stage = nullptr;
  ThreadState* thread = nullptr;  // That began it. Only for comparing: the thread may be gone.
  size_t depth = 0;
  uint64_t number = kUnnumbered;
  uint64_t id = 0;           // 0 if a filter leaves the call out.
  uint64_t recorded_id = 0;  // Its own id, or that of the nearest recorded call around it.
  uint64_t id_below = 0;     // On the stack of its TimeLog.
  uint64_t recorder_ns_before = 0;
  bool is_plain = false;  // Nothing but its log needs to know of its end, or the members below.
  OpenCall* next_free = nullptr;

  Work work;
  uint64_t conditions_met = 0;  // A bit for each condition of --stop-after or --at.
  bool is_last = false;         // --stop-after names it.

  // For the Profiler, under its lock.
  struct Timing {
    Totals* totals = nullptr;
    stagescope_call around = 0;  // The nearest timed call around it.
    uint64_t begin_ns = 0;
    uint64_t running_inside = 0;
    uint64_t busy_since_ns = 0;
    int64_t inside_ns = 0;
  } timing;

  struct OnDevice {
    Stream stream;
    Lane* lane = nullptr;  // Null unless it is being timed.
    uint64_t program_ns_at_entry = 0;
    bool began_captured = false;
    bool uses_other_streams = false;
  } device;

  struct ForDebugger {
    std::string description;  // A line of JSON for the call, and one for each field.
    uint64_t fields = 0;
    bool may_be_chosen = false;
    bool is_chosen = false;
    bool traps = false;
    bool is_followed = false;  // gdb sets it too.
  } debug;

  std::mutex mutex;
  std::vector<FieldMark> outputs;
  std::vector<std::pair<std::string, std::string>> state;

  // Readies the members that a plain call leaves as they were.
  void LeavePlainness();
  // Throws Misuse.
  void SetState(const std::string& name, const std::string& text);
  // "'path#7'"
  [[nodiscard]] std::string Name() const;
};

// Every slot of the process. Thread-safe.
class CallSlots {
 public:
  // The slot that a handle belongs to, whether or not its call is still open; or null.
  static OpenCall* SlotOf(stagescope_call handle) {
    const uint64_t index = handle & ((uint64_t{1} << OpenCall::kIndexBits) - 1);
    OpenCall* block = blocks_[index / kBlockSlots].load(std::memory_order_acquire);
    return block == nullptr ? nullptr : block + (index % kBlockSlots);
  }
  // Null unless the call is open. `handle` is not 0.
  static OpenCall* Find(stagescope_call handle) {
    OpenCall* call = SlotOf(handle);
    return call != nullptr && call->handle.load(std::memory_order_acquire) == handle ? call
                                                                                     : nullptr;
  }

  // Lists are linked through `next_free`. Take throws Misuse if there are no more.
  static OpenCall* Take();
  static void Return(OpenCall* list);
  static std::mutex& mutex() { return mutex_; }

  static constexpr size_t kBlockSlots = 64;

 private:
  static inline std::array<std::atomic<OpenCall*>,
                           (size_t{1} << OpenCall::kIndexBits) / kBlockSlots>
      blocks_{};
  static inline std::mutex mutex_;
  static inline size_t block_count_ = 0;
  static inline OpenCall* free_ = nullptr;
};

}  // namespace stagescope
