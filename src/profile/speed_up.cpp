#include "profile/speed_up.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

// The share of the whole run that a stage must lose to fail, with and without a spread to go by.
constexpr double kSmallestLoss = 0.001;
constexpr double kSmallestUntestedLoss = 0.01;

// Welch's test at 95%.
bool MeansDiffer(const Statistics& first, const Statistics& second) {
  const auto count = [](const Statistics& sample) { return static_cast<double>(sample.count); };
  const double a = first.variance / count(first);
  const double b = second.variance / count(second);
  if (!DifferNotably(first.mean, second.mean)) return false;
  if (a + b == 0) return true;
  const double freedom =
      (a + b) * (a + b) / ((a * a / (count(first) - 1)) + (b * b / (count(second) - 1)));
  const double student = 1.96 + (2.6 / freedom) + (8.1 / std::pow(freedom, 3));  // Within 2%.
  return std::abs(first.mean - second.mean) > student * std::sqrt(a + b);
}

// One interrupted call can hide a difference of the means, and not this one.
bool MiddlesDiffer(const Statistics& first, const Statistics& second) {
  return std::min(first.count, second.count) >= 4 && DifferNotably(first.median, second.median) &&
         (first.upper_quartile < second.lower_quartile ||
          second.upper_quartile < first.lower_quartile);
}

StageChange ChangeOf(const StageProfile& stage, const StageProfile& other) {
  const Statistics& now = stage.later;
  const Statistics& before = other.later;
  StageChange change{&stage, &other, StageChange::Verdict::kNoSpread, false, now.mean, before.mean};
  const auto is_only_host = [](const StageProfile& row) {
    return row.lacks_device_time && !row.enqueue;
  };
  if ((is_only_host(stage) && other.enqueue) || (is_only_host(other) && stage.enqueue)) {
    change.verdict = StageChange::Verdict::kUnlikeClocks;
    return change;
  }
  // A first call is cold, so a stage that has no other compares only with a first call.
  if (now.count == stage.calls || before.count == other.calls) {
    change.seconds = stage.first;
    change.other_seconds = other.first;
    if (now.count != stage.calls || before.count != other.calls) return change;
  }
  if (std::min(now.count, before.count) < 2) return change;
  const bool means_differ = MeansDiffer(now, before);
  change.by_median = !means_differ && MiddlesDiffer(now, before);
  if (change.by_median) {
    change.seconds = now.median;
    change.other_seconds = before.median;
  }
  change.verdict = change.seconds < change.other_seconds ? StageChange::Verdict::kFaster
                                                         : StageChange::Verdict::kSlower;
  if (!means_differ && !change.by_median) change.verdict = StageChange::Verdict::kWithinSpread;
  return change;
}

}  // namespace

bool ProfileComparison::is_incomplete() const {
  return max_slowdown && !(profile->trace->IsWhole() && other->trace->IsWhole());
}

bool ProfileComparison::has_unlike_clocks() const {
  return max_slowdown && std::ranges::count(changes, StageChange::Verdict::kUnlikeClocks,
                                            &StageChange::verdict) > 0;
}

bool ProfileComparison::whole_run_fails() const {
  return max_slowdown &&
         profile->groups.front().elapsed > (1 + *max_slowdown) * other->groups.front().elapsed;
}

bool ProfileComparison::fails() const {
  return is_incomplete() || has_unlike_clocks() || whole_run_fails() ||
         std::ranges::any_of(changes, &StageChange::fails);
}

ProfileComparison CompareProfiles(const Profile& profile, const Profile& other,
                                  std::optional<double> max_slowdown) {
  ProfileComparison comparison{&profile, &other, max_slowdown};
  const ProfileGroup& before = other.groups.front();
  std::map<std::string_view, const StageProfile*> unpaired;
  for (const StageProfile& stage : before.stages) unpaired[stage.stage] = &stage;
  for (const StageProfile& stage : profile.groups.front().stages) {
    const auto partner = unpaired.extract(stage.stage);
    if (!partner) {
      comparison.changes.push_back(
          {&stage, nullptr, StageChange::Verdict::kOnlyHere, false, stage.later.mean});
      continue;
    }
    StageChange& change = comparison.changes.emplace_back(ChangeOf(stage, *partner.mapped()));
    const double loss =
        (change.seconds - change.other_seconds) * static_cast<double>(stage.later.count);
    const bool is_loss =
        (change.verdict == StageChange::Verdict::kSlower && loss >= kSmallestLoss * before.total) ||
        (change.verdict == StageChange::Verdict::kNoSpread &&
         loss >= kSmallestUntestedLoss * before.total);
    change.fails =
        is_loss && max_slowdown && change.seconds > (1 + *max_slowdown) * change.other_seconds;
  }
  if (unpaired.size() == before.stages.size()) {
    const std::string& first = profile.groups.front().stages.front().stage;
    throw Error(Quoted(profile.trace->path) + " and " + Quoted(other.trace->path) +
                " have no stage in common; --flat pairs stages by name alone. For " +
                Quoted(first) + ", " + DescribeNearest(first, other.trace->stages()));
  }
  for (const StageProfile& stage : before.stages) {
    if (!unpaired.contains(stage.stage)) continue;
    comparison.changes.push_back({nullptr, &stage, StageChange::Verdict::kOnlyThere, false, 0,
                                  stage.later.mean, max_slowdown.has_value()});
  }
  return comparison;
}

}  // namespace stagescope
