#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include "base/enum_words.hpp"

namespace stagescope {

// The numbers are those of the C ABI and of the trace format.
enum class StageKind : uint8_t { kNone, kCompute, kUpload, kDownload, kExchange, kWait, kIo };

inline constexpr size_t kStageKinds = EnumeratorNames<StageKind>().size();

inline const char* KindName(StageKind kind) {
  return kind == StageKind::kNone ? "" : WordOf(kind).c_str();
}

// What a call has to do with a device. The numbers are those of the trace format.
enum class DeviceUse : uint8_t {
  kNone,
  kOnStream,
  kCaptured,  // Its stream was recording a graph, so its work did not run.
  kLaunches,  // It launched a kernel, and is on no stream.
};

// What a profile needs of a call besides the times of its entry and exit.
struct Work {
  StageKind kind = StageKind::kNone;
  uint64_t bytes = 0;
  uint64_t operations = 0;
  uint64_t recorder_ns = 0;          // The recorder's own time within the call, on its thread.
  std::optional<uint64_t> added_ns;  // The call stands for this time, measured elsewhere.
  DeviceUse device = DeviceUse::kNone;

  bool operator==(const Work&) const = default;
};

}  // namespace stagescope
