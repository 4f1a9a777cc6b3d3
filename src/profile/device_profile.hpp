#pragma once

#include <array>
#include <vector>

#include "ledger/notice.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// What the streams did. Times are in seconds.
struct DeviceProfile {
  struct Kind {
    double seconds = 0;  // Without start-up.
    double bytes_per_second = 0;
  };

  uint64_t streams = 0;
  double work = 0;     // Summed over streams.
  double busy = 0;     // In which any stream of a device had work; summed over devices.
  double startup = 0;  // What first calls took beyond the median of the later ones.
  std::array<Kind, kStageKinds> by_kind{};  // A call without a kind computes.

  [[nodiscard]] double overlap() const { return work > busy ? work - busy : 0; }
  [[nodiscard]] double TransferShare() const;
};

struct DeviceCall {
  const DeviceTime* time;
  StageKind kind;
  double seconds;  // Without the calls inside it.
};

DeviceProfile ProfileDevices(const Trace& trace, const std::vector<DeviceCall>& calls);

// What keeps a trace's device times from being taken at face value.
Notices DeviceNotices(const Trace& trace);

}  // namespace stagescope
