#include <fmt/format.h>

#include <algorithm>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "report/account.hpp"
#include "report/profile_report.hpp"

namespace stagescope {
namespace {

constexpr size_t kDeepestIndent = 16;

std::string Rate(const std::optional<double>& rate, const char* unit) {
  if (!rate) return {};
  double value = *rate;
  size_t power = 0;
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T", "P"};
  for (; value >= 999.5 && power + 1 < kPrefixes.size(); value /= 1000) ++power;
  return fmt::format("{} {}{}/s", ThreeDigits(value), kPrefixes[power], unit);
}

std::string Indented(const StageProfile& stage) {
  return std::string(2 * std::min(stage.depth, kDeepestIndent), ' ') + Printable(stage.name);
}

std::string KindAndRates(const StageProfile& stage) {
  Words traits = {KindName(stage.kind), Rate(stage.bytes_per_second, "B"),
                  Rate(stage.operations_per_second, "op"), stage.is_added ? "added" : ""};
  std::erase(traits, "");
  return Join(traits, ", ");
}

std::string StagesText(const Profile& profile, const ProfileGroup& group, const Style& style) {
  const bool shows_recorder = profile.trace->processes.front().origin.level != Level::kTime;
  Table table("lrrrrrrrrrrrrl");
  table.Add({"stage", "calls", group.device ? "enqueue" : "", "inclusive", "exclusive", "share",
             "first", "min", "median", "p95", "max", "latest", shows_recorder ? "recorder" : ""});
  for (const StageProfile& stage : group.stages) {
    const auto if_several = [&](double seconds) {
      return stage.calls > 1 ? TimeText(seconds) : "";
    };
    table.Add({Indented(stage), Grouped(stage.calls),
               stage.enqueue ? style.Dim(TimeText(*stage.enqueue)) : "", TimeText(stage.inclusive),
               TimeText(stage.exclusive),
               style.Bold(Percent(group.ShareOf(profile.flat ? stage.exclusive : stage.inclusive))),
               if_several(stage.first), if_several(stage.later.min), if_several(stage.later.median),
               if_several(stage.later.p95), if_several(stage.later.max), if_several(stage.latest),
               shows_recorder ? style.Dim(TimeText(stage.recorder)) : "", KindAndRates(stage)});
  }
  return table.Text();
}

std::string KindsText(const ProfileGroup& group) {
  Words shares;
  for (size_t code = 1; code < group.by_kind.size(); ++code) {
    const auto kind = static_cast<StageKind>(code);
    if (group.by_kind[code] > 0) {
      shares.push_back(fmt::format("{} {}", KindName(kind), Percent(group.KindShare(kind))));
    }
  }
  if (shares.empty()) return {};
  if (group.KindShare(StageKind::kNone) >= 0.0005) {
    shares.push_back("no kind " + Percent(group.KindShare(StageKind::kNone)));
  }
  return "by kind: " + Join(shares, ", ") + "\n";
}

std::string DeviceText(const DeviceProfile& device, const Style& style) {
  Table table("lrl");
  for (const StageKind kind : {StageKind::kUpload, StageKind::kCompute, StageKind::kDownload,
                               StageKind::kExchange, StageKind::kWait, StageKind::kIo}) {
    const auto [seconds, rate] = EntryFor(device.by_kind, kind);
    if (seconds == 0) continue;
    table.Add({kind == StageKind::kCompute ? "kernel" : KindName(kind), TimeText(seconds),
               rate > 0 ? Rate(rate, "B") : ""});
  }
  if (device.TransferShare() > 0)
    table.Add({"transfers", style.Bold(Percent(device.TransferShare())), "of these"});
  if (device.startup > 0) {
    table.Add({"start-up", TimeText(device.startup),
               "besides: what first calls took beyond the later ones"});
  }
  if (device.streams > 1) {
    table.Add({"overlap", TimeText(device.overlap()),
               fmt::format("{} of work on {} ran in {}", TimeText(device.work),
                           Counted(device.streams, "stream"), TimeText(device.busy))});
  }
  return "\n" + style.Bold("on the device") +
         "  A stage with an enqueue time shows the time that passed on its stream.\n" +
         table.Text("  ");
}

std::string ImbalanceText(const Profile& profile, const Style& style) {
  constexpr size_t kMostListed = 8;
  if (profile.imbalances.empty()) return {};
  Table table("lrrrrr");
  table.Add({"stage", "least", "mean", "most", "on rank", "above the mean"});
  for (const Imbalance& row :
       std::span(profile.imbalances).first(std::min(profile.imbalances.size(), kMostListed))) {
    table.Add({Printable(row.stage), TimeText(row.least), TimeText(row.mean), TimeText(row.most),
               std::to_string(row.slowest_rank),
               style.Bold(Percent(row.mean > 0 ? (row.most / row.mean) - 1 : 0))});
  }
  return "\n" + style.Bold("imbalance") + "  exclusive time on one rank\n" + table.Text();
}

std::string WarningsText(const Profile& profile, std::string_view prefix, const Style& style) {
  std::string text;
  for (const std::string& warning : Sentences(profile.notices)) {
    text += fmt::format("{}{}{}\n", style.Doubtful("warning: "), prefix, warning);
  }
  return text;
}

std::string ChangeText(const StageChange& change, const Style& style) {
  constexpr std::array kNames = {"faster",
                                 "slower",
                                 "within the spread",
                                 "too few calls for a spread",
                                 "only in this trace",
                                 "only in the other",
                                 "timed on the device in one trace only"};
  const std::string words =
      std::string(EntryFor(kNames, change.verdict)) + (change.by_median ? ", by median" : "");
  if (change.fails) return style.Bad(words + (change.stage == nullptr ? "" : ": past the limit"));
  if (change.verdict == StageChange::Verdict::kFaster) return style.Good(words);
  return change.verdict == StageChange::Verdict::kSlower ? style.Doubtful(words) : style.Dim(words);
}

std::string Conclusion(const ProfileComparison& comparison, const Style& style) {
  if (!comparison.max_slowdown) return {};
  const std::string limit =
      fmt::format("slower by more than {:g}%\n", 100 * *comparison.max_slowdown);
  uint64_t slower = 0;
  uint64_t missing = 0;
  for (const StageChange& change : comparison.changes) {
    (change.stage == nullptr ? missing : slower) += change.fails;
  }
  if (slower > 0) return style.Bad("fail") + "  " + Counted(slower, "stage") + " " + limit;
  if (comparison.has_unlike_clocks())
    return style.Bad("fail") + "  a time on the host does not compare with one on the device\n";
  if (comparison.whole_run_fails()) return style.Bad("fail") + "  the run as a whole is " + limit;
  if (comparison.is_incomplete()) return style.Bad("fail") + "  a trace is cut short\n";
  if (missing > 0) {
    return style.Bad("fail") + "  " + Counted(missing, "stage") +
           " of the other trace did not run here, and so could not be held to the limit. "
           "If that is meant, add --stage '!NAME'\n";
  }
  return style.Good("pass") + "  neither the run nor a stage is clearly " + limit;
}

}  // namespace

std::string GroupName(const Profile& profile, const ProfileGroup& group) {
  if (!group.rank) return {};
  std::string name = fmt::format("rank {}", *group.rank);
  if (!group.thread) return name;
  const std::string& ordinal = profile.trace->processes[*group.process].ordinal;
  return fmt::format("{}{} thread {}", name, ordinal == "0" ? "" : " process " + ordinal,
                     *group.thread);
}

std::string ProfileText(const Profile& profile, const Style& style) {
  Words parts;
  for (const ProfileGroup& group : profile.groups) {
    const std::string name =
        group.rank ? GroupName(profile, group) : Printable(profile.trace->path);
    const size_t processes = group.rank ? 1 : profile.trace->processes.size();
    std::string head =
        fmt::format("{}  {} in stages{}", style.Bold(name), TimeText(group.total),
                    processes > 1 ? fmt::format(", summed over {} processes", processes) : "");
    if (group.recorder > 0) {
      head += fmt::format(", without {} in the recorder", TimeText(group.recorder));
    }
    parts.push_back(head + "\n" + StagesText(profile, group, style) + KindsText(group) +
                    (group.device ? DeviceText(*group.device, style) : ""));
  }
  return Join(parts, "\n") + ImbalanceText(profile, style) + WarningsText(profile, "", style);
}

std::string ComparisonText(const ProfileComparison& comparison, const Style& style) {
  const Profile& profile = *comparison.profile;
  const Profile& other = *comparison.other;
  Table table("lrrrrl");
  table.Add({"stage", "calls", "other", "this", "speed-up"});
  for (const StageChange& change : comparison.changes) {
    const uint64_t calls = change.stage == nullptr ? 0 : change.stage->calls;
    const uint64_t other_calls = change.other == nullptr ? 0 : change.other->calls;
    table.Add({calls > 0 ? Indented(*change.stage) : Printable(change.other->stage),
               (calls == other_calls ? "" : Grouped(other_calls) + " -> ") + Grouped(calls),
               other_calls > 0 ? TimeText(change.other_seconds) : "",
               calls > 0 ? TimeText(change.seconds) : "",
               change.speed_up() ? ThreeDigits(*change.speed_up()) + "x" : "",
               ChangeText(change, style)});
  }
  return fmt::format(
             "{}  {} in stages, against {} in {}. Times are of one call, after the first.\n",
             style.Bold(Printable(profile.trace->path)), TimeText(profile.groups.front().elapsed),
             TimeText(other.groups.front().elapsed), Printable(other.trace->path)) +
         table.Text() + WarningsText(profile, "in this trace, ", style) +
         WarningsText(other, "in the other trace, ", style) + Conclusion(comparison, style);
}

}  // namespace stagescope
