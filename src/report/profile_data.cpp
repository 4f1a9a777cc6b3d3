// The forms of a profile that other programs read.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "report/account.hpp"
#include "report/json.hpp"
#include "report/markup.hpp"
#include "report/profile_report.hpp"

namespace stagescope {
namespace {

template <class Value>
Json OrNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json StageJson(const Profile& profile, const ProfileGroup& group, const StageProfile& stage) {
  return {
      {"stage", stage.stage},
      {"rank", OrNull(group.rank)},
      {"process", group.process ? Json(profile.trace->processes[*group.process].ordinal) : Json()},
      {"thread", OrNull(group.thread)},
      {"kind", stage.kind == StageKind::kNone ? Json() : Json(KindName(stage.kind))},
      {"calls", stage.calls},
      {"inclusive_s", stage.inclusive},
      {"exclusive_s", stage.exclusive},
      {"recorder_s", stage.recorder},
      {"enqueue_s", OrNull(stage.enqueue)},
      {"share", group.ShareOf(profile.flat ? stage.exclusive : stage.inclusive)},
      {"first_s", stage.first},
      {"min_s", stage.later.min},
      {"median_s", stage.later.median},
      {"p95_s", stage.later.p95},
      {"max_s", stage.later.max},
      {"latest_s", stage.latest},
      {"bytes", stage.bytes},
      {"operations", stage.operations},
      {"bytes_per_s", OrNull(stage.bytes_per_second)},
      {"operations_per_s", OrNull(stage.operations_per_second)},
      {"failed_calls", stage.failed_calls}};
}

Json DeviceJson(const ProfileGroup& group, const DeviceProfile& device) {
  Json kinds = Json::object();
  for (size_t kind = 1; kind < device.by_kind.size(); ++kind) {
    const auto [seconds, rate] = device.by_kind[kind];
    kinds[WordOf(static_cast<StageKind>(kind))] = {{"time_s", seconds},
                                                   {"bytes_per_s", rate > 0 ? Json(rate) : Json()}};
  }
  return {{"rank", OrNull(group.rank)},
          {"thread", OrNull(group.thread)},
          {"streams", device.streams},
          {"kinds", std::move(kinds)},
          {"transfer_share", device.TransferShare()},
          {"startup_s", device.startup},
          {"work_s", device.work},
          {"busy_s", device.busy},
          {"overlap_s", device.overlap()}};
}

Json ChangesJson(const ProfileComparison& comparison) {
  Json changes = Json::array();
  for (const StageChange& change : comparison.changes) {
    const bool here = change.stage != nullptr;
    changes.push_back(
        {{"stage", here ? change.stage->stage : change.other->stage},
         {"call_s", here ? Json(change.seconds) : Json()},
         {"other_call_s", change.other != nullptr ? Json(change.other_seconds) : Json()},
         {"speed_up", OrNull(change.speed_up())},
         {"change", WordOf(change.verdict)},
         {"fails", change.fails}});
  }
  return changes;
}

}  // namespace

std::string ProfileJson(const Profile& profile, const ProfileComparison* comparison) {
  Json stages = Json::array();
  Json devices = Json::array();
  ProfileGroup all;
  for (const ProfileGroup& group : profile.groups) {
    for (const StageProfile& stage : group.stages) {
      stages.push_back(StageJson(profile, group, stage));
    }
    if (group.device) devices.push_back(DeviceJson(group, *group.device));
    all.total += group.total;
    all.recorder += group.recorder;
    std::ranges::transform(all.by_kind, group.by_kind, all.by_kind.begin(), std::plus());
  }
  Json kinds = Json::object();
  for (size_t kind = 1; kind < all.by_kind.size(); ++kind) {
    kinds[WordOf(static_cast<StageKind>(kind))] = {{"time_s", all.by_kind[kind]}};
  }
  Json json = {{"schema", kSchema},
               {"stages", std::move(stages)},
               {"total_s", all.total},
               {"recorder_s", all.recorder},
               {"kinds", std::move(kinds)},
               {"device", std::move(devices)},
               {"notes", Sentences(profile.notices)}};
  Json& imbalance = json["imbalance"] = Json::array();
  for (const auto& [stage, least, mean, most, rank] : profile.imbalances) {
    imbalance.push_back({{"stage", stage},
                         {"min_s", least},
                         {"mean_s", mean},
                         {"max_s", most},
                         {"slowest_rank", rank}});
  }
  if (comparison == nullptr) return Dump(json);
  json["changes"] = ChangesJson(*comparison);
  json["fails"] = comparison->fails();
  return Dump(json);
}

std::string ProfileCsv(const Profile& profile) {
  std::string text;
  for (const ProfileGroup& group : profile.groups) {
    for (const StageProfile& stage : group.stages) {
      const Json row = StageJson(profile, group, stage);
      std::vector<std::string> keys;
      std::vector<std::string> cells;
      for (const auto& [key, value] : row.items()) {
        keys.push_back(key);
        cells.push_back(value.is_number() ? value.dump() : "");
        if (value.is_string()) cells.back() = CsvText(value.get<std::string>());
      }
      text += (text.empty() ? Join(keys, ",") + "\n" : "") + Join(cells, ",") + "\n";
    }
  }
  return text;
}

std::string ProfileCtest(const Profile& profile) {
  // Without this word CTest looks only at the start of a passing test's output.
  std::string text = "CTEST_FULL_OUTPUT\n";
  for (const ProfileGroup& group : profile.groups) {
    const std::string prefix = group.rank ? GroupName(profile, group) + ": " : "";
    for (const StageProfile& stage : group.stages) {
      text += CtestMeasurement(prefix + stage.stage, stage.inclusive);
    }
  }
  return text;
}

std::string FoldedStacks(const Profile& profile) {
  std::string text;
  for (const ProfileGroup& group : profile.groups) {
    for (const StageProfile& stage : group.stages) {
      std::string stack =
          (group.rank ? GroupName(profile, group) + "/" : "") + Printable(stage.stage);
      std::ranges::replace(stack, ';', ':');
      std::ranges::replace(stack, '/', ';');
      text += fmt::format("{} {}\n", stack, std::llround(stage.exclusive * 1e9));
    }
  }
  return text;
}

}  // namespace stagescope
