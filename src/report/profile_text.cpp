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
  Words traits = {
      KindName(stage.kind), Rate(stage.bytes_per_second, "B"),
      Rate(stage.operations_per_second, "op"), stage.is_added ? "added" : "",
      stage.failed_calls > 0 ? Grouped(stage.failed_calls) + " ended by an exception" : ""};
  std::erase(traits, "");
  return Join(traits, ", ");
}

Table StagesTable(const Profile& profile, const ProfileGroup& group, const Style& style) {
  const bool shows_recorder = profile.trace->processes.front().origin.level != Level::kTime;
  Table table("lrrrrrrrrrrrrl",
              {"stage", "calls", group.device ? "enqueue" : "", "inclusive", "exclusive", "share",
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
  return table;
}

void AddKinds(const ProfileGroup& group, Document& out) {
  Words shares;
  for (size_t code = 1; code < group.by_kind.size(); ++code) {
    const auto kind = static_cast<StageKind>(code);
    if (group.by_kind[code] > 0) {
      shares.push_back(fmt::format("{} {}", KindName(kind), Percent(group.KindShare(kind))));
    }
  }
  if (shares.empty()) return;
  if (group.KindShare(StageKind::kNone) >= 0.0005) {
    shares.push_back("no kind " + Percent(group.KindShare(StageKind::kNone)));
  }
  out.Line("by kind: " + Join(shares, ", "));
}

void AddDevice(const DeviceProfile& device, const Style& style, Document& out) {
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
  out.Line("\n" + style.Bold("on the device") +
           "  A stage with an enqueue time shows the time that passed on its stream.");
  out.Add(std::move(table), "  ");
}

void AddImbalance(const Profile& profile, bool all, const Style& style, Document& out) {
  constexpr size_t kMostListed = 8;
  const size_t count = profile.imbalances.size();
  if (count == 0) return;
  const size_t shown = all ? count : std::min(count, kMostListed);
  Table table("lrrrrr", {"stage", "least", "mean", "most", "on rank", "above the mean"});
  for (const Imbalance& row : std::span(profile.imbalances).first(shown)) {
    table.Add({Printable(row.stage), TimeText(row.least), TimeText(row.mean), TimeText(row.most),
               std::to_string(row.slowest_rank),
               style.Bold(Percent(row.mean > 0 ? (row.most / row.mean) - 1 : 0))});
  }
  out.Line("\n" + style.Bold("imbalance") + "  exclusive time on one rank");
  out.Add(std::move(table));
  if (shown < count) out.Cut("and " + Counted(count - shown, "more stage"), "--json");
}

void AddWarnings(const Profile& profile, const std::string& prefix, const Style& style,
                 Document& out) {
  for (const std::string& warning : Sentences(profile.notices))
    out.Line(style.Doubtful("warning: ") + prefix + warning);
}

// Never below 1, since "0.35x slower" can be read either way.
std::string FactorText(const StageChange& change) {
  const double speed_up = change.speed_up().value_or(0);
  if (speed_up == 0) return {};
  return speed_up < 1 ? ThreeDigits(1 / speed_up) + "x slower" : ThreeDigits(speed_up) + "x faster";
}

std::string ChangeText(const StageChange& change, const Style& style) {
  constexpr std::array kNames = {"beyond the spread",
                                 "beyond the spread",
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
  const std::string limit =
      fmt::format("slower by more than {:g}%", 100 * *comparison.max_slowdown);
  uint64_t slower = 0;
  uint64_t missing = 0;
  for (const StageChange& change : comparison.changes) {
    (change.stage == nullptr ? missing : slower) += change.fails;
  }
  if (slower > 0) return style.Bad("fail") + "  " + Counted(slower, "stage") + " " + limit;
  if (comparison.has_unlike_clocks())
    return style.Bad("fail") + "  a time on the host does not compare with one on the device";
  if (comparison.whole_run_fails()) return style.Bad("fail") + "  the run as a whole is " + limit;
  if (comparison.is_incomplete()) return style.Bad("fail") + "  a trace is cut short";
  if (missing > 0) {
    return style.Bad("fail") + "  " + Counted(missing, "stage") +
           " of the other trace did not run here, and so could not be held to the limit. "
           "If that is meant, add --stage '!NAME'";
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

Document ProfileReport(const Profile& profile, bool all, const Style& style) {
  Document out;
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
    out.Line((&group == &profile.groups.front() ? "" : "\n") + head);
    out.Add(StagesTable(profile, group, style));
    AddKinds(group, out);
    if (group.device) AddDevice(*group.device, style, out);
  }
  AddImbalance(profile, all, style, out);
  AddWarnings(profile, "", style, out);
  return out;
}

Document SpeedUpReport(const ProfileComparison& comparison, const Style& style) {
  const Profile& profile = *comparison.profile;
  const Profile& other = *comparison.other;
  Table table("lrrrrl", {"stage", "calls", "other", "this", "this is"});
  for (const StageChange& change : comparison.changes) {
    const uint64_t calls = change.stage == nullptr ? 0 : change.stage->calls;
    const uint64_t other_calls = change.other == nullptr ? 0 : change.other->calls;
    table.Add({calls > 0 ? Indented(*change.stage) : Printable(change.other->stage),
               (calls == other_calls ? "" : Grouped(other_calls) + " -> ") + Grouped(calls),
               other_calls > 0 ? TimeText(change.other_seconds) : "",
               calls > 0 ? TimeText(change.seconds) : "", FactorText(change),
               ChangeText(change, style)});
  }
  Document out;
  out.Line(fmt::format(
      "{}  {} in stages, against {} in {}. Times are of one call, after the first.",
      style.Bold(Printable(profile.trace->path)), TimeText(profile.groups.front().elapsed),
      TimeText(other.groups.front().elapsed), Printable(other.trace->path)));
  out.Add(std::move(table));
  AddWarnings(profile, "in this trace, ", style, out);
  AddWarnings(other, "in the other trace, ", style, out);
  if (comparison.max_slowdown) out.Line(Conclusion(comparison, style));
  return out;
}

}  // namespace stagescope
