#pragma once

#include <cstddef>
#include <cstdint>

// What the recorder and the library of src/live say to each other. Each has its own copy of the C++
// library, so only plain data crosses, and events go in the encoding of the trace format.
namespace stagescope {

inline constexpr const char* kLiveLibrary = "libstagescope_live.so";
inline constexpr const char* kLiveSymbol = "stagescope_live_hook_";

struct LiveBytes {
  const char* data;
  size_t size;
};

// Valid until this thread's next call of the hook.
struct LiveReply {
  LiveBytes failure;  // Why the comparison cannot go on; empty if it can.
  LiveBytes notes;    // Framed events for the trace.
  LiveBytes report;   // For standard error.
  bool replaced;
  bool stop;
};

// Thread-safe, and nothing throws.
struct LiveHook {
  const char* version;
  // Without `judges` it only isolates.
  LiveReply (*open)(void** live, LiveBytes origin, const char* trace, bool judges);
  LiveReply (*begin)(void* live, LiveBytes begin, const char* path, LiveBytes site);
  LiveReply (*capture)(void* live, LiveBytes capture, LiveBytes field, const void* data,
                       bool writable);
  LiveReply (*end)(void* live, uint64_t call);
  // `whole` says that the run had every chance to make the calls that the reference has.
  LiveReply (*close)(void* live, bool whole);
};

}  // namespace stagescope
