#include "record/time_log.hpp"

#include <cstring>

#include "base/limits.hpp"
#include "record/say.hpp"

namespace stagescope {
namespace {

// For the largest record there can be. Memory that is never touched costs nothing.
constexpr size_t kSlackBytes = (2 * kMaxMetaValues * (kMaxNameBytes + 16)) + 256;

}  // namespace

TimeLog::TimeLog(uint32_t thread, uint64_t started_ns, size_t batch_bytes)
    : start_(reinterpret_cast<uint8_t*>(buffer_.Reserve(kBatchBytes + kSlackBytes))),
      end_(start_),
      full_(start_ + batch_bytes),
      time_ns_(started_ns),
      last_id_(IdBeforeFirstCall(thread)),
      thread_(thread),
      unwritten_(start_) {}

uint8_t* TimeLog::PutText(uint8_t* out, const char* text) {
  if (text == nullptr) return nullptr;
  // Keys are short, and one pass over such a text is quicker than two calls.
  for (uint8_t length = 0; length < 0x80; ++length) {
    if (text[length] == '\0') {
      *out = length;
      return out + 1 + length;
    }
    out[1 + length] = static_cast<uint8_t>(text[length]);
  }
  const size_t length = strnlen(text, kMaxNameBytes + 1);
  if (length > kMaxNameBytes) return nullptr;
  return static_cast<uint8_t*>(mempcpy(Put(out, length), text, length));
}

uint8_t* TimeLog::PutMeta(uint8_t* out, std::span<const stagescope_meta> meta) {
  if (meta.size() > kMaxMetaValues || meta.data() == nullptr) return nullptr;
  for (const stagescope_meta& item : meta) {
    out = PutText(Put(out, Attribute::kMeta), item.key);
    if (out == nullptr || *item.key == '\0') return nullptr;
    for (const stagescope_meta* earlier = meta.data(); earlier != &item; ++earlier) {
      if (std::strcmp(earlier->key, item.key) == 0) return nullptr;
    }
    *out++ = static_cast<uint8_t>(item.kind);
    if (item.kind == STAGESCOPE_META_INTEGER) {
      out = Put(out, ZigZag(item.integer));
    } else if (item.kind == STAGESCOPE_META_BOOL) {
      *out++ = item.integer != 0;
    } else if (item.kind == STAGESCOPE_META_REAL) {
      out = static_cast<uint8_t*>(mempcpy(out, &item.real, sizeof item.real));
    } else {
      out = item.kind == STAGESCOPE_META_TEXT ? PutText(out, item.text) : nullptr;
    }
    if (out == nullptr) return nullptr;
  }
  return out;
}

uint8_t* TimeLog::PutWork(uint8_t* out, const Work& work) {
  out = Put(Put(out, Attribute::kWork), static_cast<uint64_t>(work.kind));
  out = Put(Put(Put(out, work.bytes), work.operations), work.recorder_ns);
  out = work.added_ns ? Put(Put(out, 1), *work.added_ns) : Put(out, 0);
  return Put(out, static_cast<uint64_t>(work.device));
}

void TimeLog::FlushLocked(TraceWriter& writer) {
  uint8_t* end = end_.load(std::memory_order_acquire);
  if (end == unwritten_) return;
  const BatchEvent batch{
      thread_, {reinterpret_cast<const char*>(unwritten_), static_cast<size_t>(end - unwritten_)}};
  unwritten_ = end;
  writer.Append(Framed(batch));
}

void TimeLog::Flush(TraceWriter& writer) {
  const std::scoped_lock lock(mutex_);
  FlushLocked(writer);
}

void TimeLog::FlushIfDue(TraceWriter& writer, uint64_t now) {
  constexpr uint64_t kLongestWaitNs = 5'000'000;
  if (!IsDue(now)) return;
  due_ns_ = now + kLongestWaitNs;
  Flush(writer);
}

void TimeLog::MakeRoom(TraceWriter& writer) {
  if (has_room()) return;
  const std::scoped_lock lock(mutex_);
  FlushLocked(writer);
  end_ = unwritten_ = start_;
}

}  // namespace stagescope
