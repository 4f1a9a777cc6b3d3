#pragma once

#include <cstdint>
#include <vector>

#include "trace/events.hpp"
#include "trace/wire.hpp"

// The compact records in which level `time` keeps a thread's calls; see docs/trace-format.md.
namespace stagescope {

// The low two bits of a record's first number. The rest is an entry, a time or an Attribute.
enum class Record : uint8_t { kBegin, kEnd, kAttribute };
// Each applies to the next Begin or End record.
enum class Attribute : uint8_t { kParent, kNumber, kMeta, kCall, kFailed, kWork };

inline constexpr uint64_t kUnnumbered = ~uint64_t{0};
// A call's id holds its thread above these bits, so that threads need share no counter.
inline constexpr unsigned kCallBits = 40;

inline uint64_t IdBeforeFirstCall(uint32_t thread) { return (uint64_t{thread} + 1) << kCallBits; }

// Turns one thread's records back into events. Members throw DamageError.
class BatchDecoder {
 public:
  explicit BatchDecoder(uint32_t thread) : thread_(thread), last_id_(IdBeforeFirstCall(thread)) {}

  // Reads up to a Begin or an End, and fills in that event.
  Record Next(Decoder& wire, const std::vector<EntryPoint>& entries, BeginEvent& begin,
              EndEvent& end);

 private:
  uint32_t thread_;
  uint64_t last_id_;
  uint64_t time_ns_ = 0;
  std::vector<uint64_t> stack_;
};

}  // namespace stagescope
