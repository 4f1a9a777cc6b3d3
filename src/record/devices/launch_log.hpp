#pragma once

#include <array>
#include <stagescope/checks.hpp>
#include <string>
#include <utility>
#include <vector>

#include "base/mutex.hpp"
#include "device/backend.hpp"

namespace stagescope {

// The lines of a report under its headline: a label, and a text.
using ReportRows = std::vector<std::pair<const char*, std::string>>;

std::string RowsText(const ReportRows& rows);
inline Stream StreamOfLaunch(const stagescope_launch_& launch) {
  return {static_cast<Api>(launch.stream.api), launch.stream.handle};
}

// "blur.cu:42 in main"
std::string PlaceText(const stagescope_place_& place);
// "blur at blur.cu:42 in main"
std::string LaunchName(const stagescope_launch_& launch);
// Each adds to the last: its sizes and arguments, what its device allows, and what it is past.
enum class LaunchDetail : uint8_t { kOwn, kLimits, kCauses };
ReportRows RowsOfLaunch(const stagescope_launch_& launch, LaunchDetail detail);

// The last launches, kept on the host since a failed device tells nothing. Thread-safe.
class LaunchLog {
 public:
  // It allocates only while its texts grow.
  void Add(const stagescope_launch_& launch);
  // The latest first.
  void AddRows(ReportRows& rows);
  // The latest in full, with its device's limits.
  ReportRows RowsOfLatest();
  // Empty if there has been none.
  std::string LatestOfThisThread();

  std::mutex& mutex() { return mutex_; }

 private:
  struct Entry {
    stagescope_launch_ launch{};  // It points into the members below.
    const void* thread = nullptr;
    std::array<std::string, 4> texts;
    std::vector<stagescope_value_> arguments;
    std::vector<std::byte> bytes;
  };

  [[nodiscard]] const Entry& Back(uint64_t age) const REQUIRES(mutex_) {
    return entries_[(count_ - 1 - age) % entries_.size()];
  }

  Mutex mutex_;
  std::array<Entry, 8> entries_ GUARDED_BY(mutex_);
  uint64_t count_ GUARDED_BY(mutex_) = 0;
};

}  // namespace stagescope
