#include "cli/verdict.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "cli/terminal.hpp"
#include "report/diff_json.hpp"
#include "report/diff_text.hpp"
#include "report/junit.hpp"

namespace stagescope {
void VerdictOptions::Declare(Command& command) {
  command.Number("--rtol", rtol_, "Relative tolerance, cell by cell, as in numpy");
  command.Number("--atol", atol_, "Absolute tolerance, as in numpy");
  command.Number("--ulp", ulp_, "Also pass cells at most this many ulp apart");
  command.Option("--map", "FILE", "A mapping of names and shapes; by default ./stagescope.toml",
                 [this](const std::string& path) { map_ = path; });
  command.Switch("--all", all_, "Every finding, and the table of stage against field");
  command.Switch("--common", common_, "Compare only the calls and fields that both have");
  command.FilterOptions(filters_);
  command.Switch("--json", json_, "Print one JSON object");
  command.Option("--junit", "FILE", "Also write a JUnit report",
                 [this](const std::string& path) { junit_ = path; });
}

DiffOptions VerdictOptions::ForDiff() const {
  return {.tolerance = MakeTolerance(rtol_, atol_, ulp_),
          .filter = FilterTextOf(filters_),
          .common_only = common_,
          .locate_all = all_,
          .mapping = LoadMapping(map_)};
}

int VerdictOptions::Report(const DiffResult& result) const {
  if (!junit_.empty()) WriteFile(junit_, DiffJunit(result));
  Print(json_ ? DiffJson(result, all_)
              : DiffText(result, all_ ? Detail::kAll : Detail::kBrief, Style::For(STDOUT_FILENO)));
  return Passes(result.verdict) ? kSuccess : kFinding;
}

int VerdictOptions::Guarded(const std::function<int()>& work) const {
  try {
    return WithJsonErrors(json_, work);
  } catch (const Error& error) {
    // An earlier report left in its place would read as this run's.
    if (!junit_.empty()) WriteFile(junit_, ErrorJunit(error.what()));
    throw;
  }
}

}  // namespace stagescope
