#include <cmath>

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/outputs.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/profile_report.hpp"

namespace stagescope {
namespace {

struct ProfileArguments {
  std::string trace;
  std::string other;
  std::optional<double> max_slowdown;
  ProfileOptions options;
  Options filters;
  std::string chrome;
  std::string folded;
  std::string csv;
  bool ctest = false;
  bool json = false;
};

Grouping ParseGrouping(const std::string& text) {
  if (text == "rank" || text == "thread") return *FromWord<Grouping>(text);
  throw Error("--by is " + Quoted(text) + "; it takes rank or thread");
}

double ParsePercent(const std::string& text) {
  const auto percent = ParseReal(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
  if (percent && std::isfinite(*percent) && *percent >= 0) return *percent / 100;
  throw Error("--max-slowdown is " + Quoted(text) + "; it takes a percentage, such as 10");
}

void RefuseConflicts(const ProfileArguments& given) {
  if (given.max_slowdown && given.other.empty()) throw Error("--max-slowdown needs --vs OTHER");
  if (!given.other.empty() && given.options.grouping != Grouping::kWhole) {
    throw Error("--vs compares whole traces; in place of --by, pick a rank with --rank");
  }
  if (given.json && given.ctest) throw Error("--json and --ctest both print; choose one");
}

void WriteProfileFiles(const ProfileArguments& given, const CallTimes& times,
                       const Profile& profile) {
  const NoMoreOpen mask({given.trace});
  if (!given.csv.empty()) WriteFile(given.csv, ProfileCsv(profile));
  if (!given.folded.empty()) {
    ProfileOptions as_tree = given.options;
    as_tree.flat = false;
    WriteFile(given.folded, FoldedStacks(profile.flat ? BuildProfile(times, as_tree) : profile));
  }
  if (!given.chrome.empty()) {
    WriteFile(given.chrome,
              [&](std::ostream& out) { WriteTimeline(times, given.options.filter, out); });
  }
}

// A pattern may name a stage that only one of the traces has.
void RequireMatches(const Filter& filter, const Trace& trace, const Trace& other) {
  std::vector<std::string> stages = trace.stages();
  for (const std::string& path : other.stages()) {
    if (std::ranges::count(stages, path) == 0) stages.push_back(path);
  }
  if (const auto misses = filter.Misses(stages, {}); !misses.empty())
    throw Error(misses.front().message);
}

int ReportProfile(ProfileArguments& given) {
  RefuseConflicts(given);
  RequireApart({given.csv, given.folded, given.chrome}, {given.trace, given.other});
  given.options.filter = Filter(FilterTextOf(given.filters));
  const Trace trace = OpenTrace(given.trace);
  const CallTimes times(trace);
  const Trace other_trace = given.other.empty() ? Trace() : OpenTrace(given.other);
  RequireMatches(given.options.filter, trace, other_trace);
  const Profile profile = BuildProfile(times, given.options);
  WriteProfileFiles(given, times, profile);
  const Style style = Style::ForOutput();
  const std::string measurements = given.ctest ? ProfileCtest(profile) : "";
  if (given.other.empty()) {
    Print(given.json ? ProfileJson(profile, nullptr)
                     : ProfileReport(profile, false, style).Text() + measurements);
    return kSuccess;
  }
  const Profile other = BuildProfile(CallTimes(other_trace), given.options);
  const ProfileComparison comparison = CompareProfiles(profile, other, given.max_slowdown);
  Print(given.json ? ProfileJson(profile, &comparison)
                   : SpeedUpReport(comparison, style).Text() + measurements);
  return comparison.fails() ? kFinding : kSuccess;
}

}  // namespace

Action DefineProfile(Command& command) {
  const auto given = std::make_shared<ProfileArguments>();
  command.Describe(
      "Print where the time of a run went",
      "  stagescope run -o run.trace --level time -- ./model\n"
      "  stagescope profile run.trace --chrome timeline.json\n"
      "  stagescope profile run.trace --vs main.trace --max-slowdown 10\n\n"
      "Exit status: 0 success; 1 a stage is past --max-slowdown, or cannot be held to it;\n"
      "2 unreadable input.");
  command.Argument("TRACE", given->trace, "A trace of any level");
  command.Switch("--flat", given->options.flat, "By name and exclusive time, not as a tree");
  command.Option(
      "--by", "WHAT", "A table for each rank or thread",
      [given](const std::string& text) { given->options.grouping = ParseGrouping(text); });
  command.Path("--vs", "OTHER", given->other, "The speed-up of each stage against this trace");
  command.Option("--max-slowdown", "PERCENT", "With --vs: fail if a stage is this much slower",
                 [given](const std::string& text) { given->max_slowdown = ParsePercent(text); });
  for (const char* name : {"stage", "rank", "calls"}) {
    command.RecordOption(RecordOptionNamed(name), given->filters);
  }
  command.Switch("--json", given->json, "Print one JSON object");
  command.Path("--csv", "FILE", given->csv, "Also write the table as CSV");
  command.Path("--chrome", "FILE", given->chrome, "Also write a timeline, for Perfetto");
  command.Path("--folded", "FILE", given->folded, "Also write folded stacks, for flame graphs");
  command.Switch("--ctest", given->ctest, "Also print measurements for CTest and CDash");
  return [given] { return WithJsonErrors(given->json, [&] { return ReportProfile(*given); }); };
}

}  // namespace stagescope
