#pragma once

#include <optional>
#include <vector>

#include "profile/profile.hpp"

namespace stagescope {

struct StageChange {
  enum class Verdict : uint8_t {
    kFaster,
    kSlower,
    kWithinSpread,
    kNoSpread,
    kOnlyHere,
    kOnlyThere,
    kUnlikeClocks  // The device timed it in one trace, and only the host in the other.
  };

  const StageProfile* stage = nullptr;  // Either is null if its trace lacks the stage.
  const StageProfile* other = nullptr;
  Verdict verdict = Verdict::kWithinSpread;
  bool by_median = false;
  double seconds = 0;  // Of one call.
  double other_seconds = 0;
  bool fails = false;  // It is past the limit, or is missing and so cannot be held to it.

  [[nodiscard]] std::optional<double> speed_up() const {
    return stage != nullptr && other != nullptr && seconds > 0 && verdict != Verdict::kUnlikeClocks
               ? std::optional(other_seconds / seconds)
               : std::nullopt;
  }
};

struct ProfileComparison {
  const Profile* profile = nullptr;
  const Profile* other = nullptr;
  std::optional<double> max_slowdown;  // As a share: 0.1 allows a tenth.
  std::vector<StageChange> changes;

  // Whether a limit was set, and a trace that is cut short keeps it from being checked.
  [[nodiscard]] bool is_incomplete() const;
  // Likewise, for a stage whose two times do not compare.
  [[nodiscard]] bool has_unlike_clocks() const;
  // It catches what no stage shows: more calls, new stages, slower first calls, uneven calls.
  [[nodiscard]] bool whole_run_fails() const;
  [[nodiscard]] bool fails() const;
};

// Of two profiles without groups. Throws Error if they have no stage in common.
ProfileComparison CompareProfiles(const Profile& profile, const Profile& other,
                                  std::optional<double> max_slowdown);

}  // namespace stagescope
