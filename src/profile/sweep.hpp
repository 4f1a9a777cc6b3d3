#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.hpp"

namespace stagescope {

struct Parameter {
  std::string name;
  std::vector<std::string> values;

  // "size=8,16,...,4096" or "device=cpu,gpu". Throws Error.
  static Parameter Parse(std::string_view text);
};

// The repeats of one variant at one size.
class SweepPoint {
 public:
  struct Stage {
    std::string path;
    StageKind kind = StageKind::kNone;
    std::vector<double> seconds;
  };

  void Add(const ProfileGroup& run);

  [[nodiscard]] bool empty() const { return totals_.empty(); }
  // The members below need a run.
  [[nodiscard]] Statistics seconds() const { return Of(totals_); }
  [[nodiscard]] double transfer_share() const { return Of(transfer_shares_).median; }
  // On the device; 0 if it timed none of that kind.
  [[nodiscard]] double DeviceSeconds(StageKind kind) const;
  [[nodiscard]] const std::vector<Stage>& stages() const { return stages_; }
  static Statistics Of(std::vector<double> values) { return Statistics::Of(values); }

 private:
  std::vector<double> totals_;
  std::vector<double> transfer_shares_;
  std::vector<DeviceProfile> devices_;
  std::vector<Stage> stages_;
};

// Where one variant becomes faster than another, between two sizes that were measured.
struct Crossover {
  size_t winner;
  size_t loser;
  size_t after;   // The last size at which the loser is clearly faster,
  size_t before;  // and the first at which the winner is.
  double size;
};

struct Sweep {
  Parameter parameter;
  std::vector<double> sizes;  // Its values, rising.
  std::vector<std::string> variants;
  std::vector<std::vector<SweepPoint>> points;  // By size, then by variant.

  // Throws Error unless the values are distinct numbers.
  Sweep(Parameter along, std::vector<std::string> names);

  // Against the first variant.
  [[nodiscard]] std::optional<double> SpeedUp(size_t size, size_t variant) const;
  [[nodiscard]] bool HasTransfers(size_t variant) const;
  [[nodiscard]] bool HasDeviceTime(size_t variant, StageKind kind) const;
  // Whether the middle halves of the two variants' runs overlap, or their medians all but agree.
  [[nodiscard]] bool IsWithinSpread(size_t size, size_t first, size_t second) const;
  [[nodiscard]] std::vector<Crossover> Crossovers() const;
};

}  // namespace stagescope
