#pragma once

#include <cstddef>
#include <cstdint>

#include "trace/events.hpp"

// What the recorder and the library of src/live say to each other. Each has its own copy of the C++
// library, so only plain data crosses, and events go in the encoding of the trace format.
namespace stagescope {

inline constexpr const char* kLiveLibrary = "libstagescope_live.so";
inline constexpr const char* kLiveSymbol = "stagescope_live_hook_";

struct LiveBytes {
  const char* data;
  size_t size;
};

template <class Event>
Event Decoded(LiveBytes bytes) {
  Event event;
  DecodeEvent({bytes.data, bytes.size}, event);
  return event;
}

// Valid until this thread's next call of the hook.
struct LiveReply {
  LiveBytes failure;        // Why the comparison cannot go on; empty if it can.
  LiveBytes events;         // Framed, for the trace.
  LiveBytes report;         // For standard error.
  const LiveBytes* arrays;  // For the trace, though its level keeps none.
  size_t array_count;
  bool replaced;
  int status;  // With which the program should end, or 0.
};

// Thread-safe, and nothing throws.
struct LiveHook {
  const char* version;
  // Without `judges` it only isolates.
  LiveReply (*open)(void** live, LiveBytes origin, const char* trace, bool judges);
  LiveReply (*begin)(void* live, LiveBytes begin, const char* path);
  LiveReply (*capture)(void* live, LiveBytes capture, LiveBytes field, const void* data,
                       bool writable);
  // In `arrays`, three for each field of the call's partner: its side, its event and its values.
  LiveReply (*expect)(void* live, uint64_t call);
  LiveReply (*end)(void* live, uint64_t call);
  // With `concludes` it gives the verdict on the trace, which must be closed.
  LiveReply (*close)(void* live, bool concludes);
};

}  // namespace stagescope
