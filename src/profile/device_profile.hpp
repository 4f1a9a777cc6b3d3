#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/enum_words.hpp"
#include "ledger/notice.hpp"
#include "profile/intervals.hpp"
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

class DeviceProfileBuilder {
 public:
  explicit DeviceProfileBuilder(const Trace& trace) : trace_(trace) {}

  // `exclusive_ns` leaves out the calls inside it.
  void Add(const DeviceTime& time, StageKind kind, uint64_t exclusive_ns);
  [[nodiscard]] bool empty() const { return stages_.empty(); }
  DeviceProfile Finish();

 private:
  struct Sample {
    double seconds;
    uint64_t bytes;
    StageKind kind;
  };

  const Trace& trace_;
  std::map<std::pair<uint32_t, uint32_t>, std::vector<Sample>> stages_;  // By process and stage.
  std::map<uint32_t, Intervals> streams_;
  std::map<std::pair<uint32_t, uint32_t>, Intervals> devices_;  // By process and clock.
};

// What keeps a trace's device times from being taken at face value.
Notices DeviceNotices(const Trace& trace);

}  // namespace stagescope
