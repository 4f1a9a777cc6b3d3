#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "base/statistics.hpp"
#include "profile/call_times.hpp"
#include "profile/device_profile.hpp"

namespace stagescope {

// Times are in seconds.
struct StageProfile {
  std::string stage;  // A path; in a flat profile, a name.
  std::string name;   // The path below that of the row around it.
  size_t depth = 0;
  StageKind kind = StageKind::kNone;
  bool is_added = false;
  bool lacks_device_time = false;  // A call gave a device work, and only the host timed it.
  uint64_t calls = 0;
  uint64_t failed_calls = 0;  // An exception ended them.
  double inclusive = 0;
  double exclusive = 0;
  double recorder = 0;
  std::optional<double> enqueue;  // The host's time in the calls that a device has timed.
  double first = 0;               // With several processes, the mean of their first calls.
  double latest = 0;
  Statistics later;  // Of the calls after the first, if there are any.
  uint64_t bytes = 0;
  uint64_t operations = 0;
  std::optional<double> bytes_per_second;
  std::optional<double> operations_per_second;
};

// The whole trace, one rank or one thread.
struct ProfileGroup {
  std::optional<uint32_t> rank;
  std::optional<uint32_t> process;
  std::optional<uint32_t> thread;
  std::vector<StageProfile> stages;  // A tree in preorder, or flat by exclusive time.
  double total = 0;                  // Of the outermost stages.
  double elapsed = 0;                // In which any stage was running; summed over ranks.
  double recorder = 0;
  // Exclusive times. A call without a kind has that of the call around it.
  std::array<double, kStageKinds> by_kind{};

  std::optional<DeviceProfile> device;

  [[nodiscard]] double ShareOf(double seconds) const { return total > 0 ? seconds / total : 0; }
  [[nodiscard]] double KindShare(StageKind kind) const;
  [[nodiscard]] double TransferShare() const;
};

enum class Grouping : uint8_t { kWhole, kRank, kThread };

struct ProfileOptions {
  bool flat = false;
  Grouping grouping = Grouping::kWhole;
  Filter filter;
};

// How a stage's exclusive time differs between ranks.
struct Imbalance {
  std::string stage;
  double least = 0;
  double mean = 0;
  double most = 0;
  uint32_t slowest_rank = 0;
};

struct Profile {
  const Trace* trace = nullptr;
  bool flat = false;
  std::vector<ProfileGroup> groups;
  std::vector<Imbalance> imbalances;  // By the time that the slowest rank is above the mean.
  Notices notices;
};

// A range of calls picks among the outermost stages that the filter keeps, with all inside them.
std::vector<bool> KeptCalls(const Trace& trace, const Filter& filter);
// Two runs of one program differ by 2%, however many calls agree within each.
inline bool DifferNotably(double first, double second) {
  return std::abs(first - second) > 0.02 * std::max(first, second);
}

// Throws Error if the filter leaves no call.
Profile BuildProfile(const CallTimes& times, const ProfileOptions& options);

inline std::string_view LastName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace stagescope
