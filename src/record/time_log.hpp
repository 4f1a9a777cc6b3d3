#pragma once

#include <stagescope/stagescope.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>

#include "base/buffer.hpp"
#include "record/open_call.hpp"
#include "trace/writer.hpp"

namespace stagescope {

// One thread's calls at level `time`, waiting to be written. Only that thread adds to it, without a
// lock; any thread may flush it.
class TimeLog {
 public:
  // `batch_bytes` is at most kBatchBytes.
  TimeLog(uint32_t thread, uint64_t started_ns, size_t batch_bytes);

  static constexpr size_t kBatchBytes = size_t{64} << 10U;

  [[nodiscard]] bool has_room() const { return end_.load(std::memory_order_relaxed) < full_; }

  // A process may be killed, or leave through _exit, so calls that have ended do not wait long.
  [[nodiscard]] bool IsDue(uint64_t now) const { return now >= due_ns_; }
  void FlushIfDue(TraceWriter& writer, uint64_t now);

  // Both need room. Begin sets the ids of `call`. It returns false, and adds nothing, if a meta
  // value is a mistake.
  bool Begin(OpenCall& call, uint32_t entry, std::span<const stagescope_meta> meta, uint64_t now) {
    uint8_t* out = end_.load(std::memory_order_relaxed);
    if (!meta.empty()) out = PutMeta(out, meta);
    if (out == nullptr) return false;
    if (call.recorded_id != top_) out = Put(Put(out, Attribute::kParent), call.recorded_id);
    if (call.number != kUnnumbered) out = Put(Put(out, Attribute::kNumber), call.number);
    PutBegin(out, call, entry, now);
    return true;
  }
  void End(const OpenCall& call, CallStatus status, const Work* work, uint64_t now) {
    uint8_t* out = end_.load(std::memory_order_relaxed);
    if (work != nullptr) out = PutWork(out, *work);
    if (status == CallStatus::kFailed) out = Put(out, Attribute::kFailed);
    if (call.id == top_) {
      top_ = call.id_below;
    } else {
      out = Put(Put(out, Attribute::kCall), call.id);
    }
    end_.store(Put(out, Head(Record::kEnd, Elapsed(now))), std::memory_order_release);
  }

  // For a call that needs no attribute: it has no number, and its parent, or for the end the call
  // itself, is the innermost.
  [[nodiscard]] bool IsInnermost(uint64_t id) const { return id == top_; }
  void BeginInnermost(OpenCall& call, uint32_t entry, uint64_t now) {
    PutBegin(end_.load(std::memory_order_relaxed), call, entry, now);
  }
  void EndInnermost(const OpenCall& call, uint64_t now) {
    top_ = call.id_below;
    const uint64_t head = Head(Record::kEnd, Elapsed(now));
    end_.store(Put(end_.load(std::memory_order_relaxed), head), std::memory_order_release);
  }

  // Both throw Error. Only the log's own thread may make room.
  void Flush(TraceWriter& writer);
  void MakeRoom(TraceWriter& writer);

 private:
  static uint64_t Head(Record record, uint64_t rest) {
    return (rest << 2U) | static_cast<uint64_t>(record);
  }
  static uint8_t* Put(uint8_t* out, uint64_t number) {
    for (; number >= 0x80; number >>= 7U) *out++ = static_cast<uint8_t>(number | 0x80U);
    *out = static_cast<uint8_t>(number);
    return out + 1;
  }
  static uint8_t* Put(uint8_t* out, Attribute attribute) {
    return Put(out, Head(Record::kAttribute, static_cast<uint64_t>(attribute)));
  }
  void PutBegin(uint8_t* out, OpenCall& call, uint32_t entry, uint64_t now) {
    call.id_below = top_;
    call.id = call.recorded_id = top_ = ++last_id_;
    const uint64_t elapsed = Elapsed(now);
    end_.store(Put(Put(out, Head(Record::kBegin, entry)), elapsed), std::memory_order_release);
  }
  static uint8_t* PutText(uint8_t* out, const char* text);
  static uint8_t* PutMeta(uint8_t* out, std::span<const stagescope_meta> meta);
  static uint8_t* PutWork(uint8_t* out, const Work& work);
  uint64_t Elapsed(uint64_t now) {
    const uint64_t elapsed = now > time_ns_ ? now - time_ns_ : 0;
    time_ns_ += elapsed;
    return elapsed;
  }
  void FlushLocked(TraceWriter& writer);

  Buffer buffer_;
  uint8_t* start_;
  std::atomic<uint8_t*> end_;
  const uint8_t* full_;
  uint64_t time_ns_;
  uint64_t due_ns_ = 0;
  uint64_t last_id_;
  uint64_t top_ = 0;  // Of the stack that a reader of the records keeps.

  uint32_t thread_;
  std::mutex mutex_;
  uint8_t* unwritten_;
};

}  // namespace stagescope
