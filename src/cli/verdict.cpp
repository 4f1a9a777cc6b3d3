#include "cli/verdict.hpp"

#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "cli/compare_py.hpp"
#include "cli/terminal.hpp"
#include "report/diff_json.hpp"
#include "report/diff_text.hpp"
#include "report/junit.hpp"
#include "report/markup.hpp"
#include "server/page.hpp"

namespace stagescope {

void VerdictOptions::DeclareComparison(Command& command) {
  command.Number("--rtol", rtol_, "Relative tolerance, cell by cell, as in numpy");
  command.Number("--atol", atol_, "Absolute tolerance, as in numpy");
  command.Number("--ulp", ulp_, "Also pass cells at most this many ulp apart");
  command.Number("--tolerance", compare_py_tolerance_,
                 "As in Serialbox's compare.py: relative above 1, absolute below");
  command.Path("--tolerance-json", "FILE", tolerance_json_,
               "compare.py's file of such tolerances by field");
  command.Option("--map", "FILE", "A mapping of names and shapes; by default ./stagescope.toml",
                 [this](const std::string& path) { map_ = path; });
  command.Switch("--common", common_, "Compare only the calls and fields that both have");
  command.Switch("--halos", halos_, "Judge the cells of halos like any others");
  command.FilterOptions(filters_);
}

void VerdictOptions::Declare(Command& command) {
  DeclareComparison(command);
  command.Switch("--all", all_, "Every finding, and the table of stage against field");
  command.Path("--html", "FILE", html_, "Also write a report with pictures, as one page");
  command.Switch("--json", json_, "Print one JSON object");
  command.Option("--junit", "FILE", "Also write a JUnit report",
                 [this](const std::string& path) { junit_ = path; });
}

DiffOptions VerdictOptions::ForDiff() const {
  DiffOptions options{.tolerance = MakeTolerance(rtol_, atol_, ulp_),
                      .filter = FilterTextOf(filters_),
                      .common_only = common_,
                      .locate_all = all_,
                      .halos = halos_,
                      .mapping = LoadMapping(map_)};
  if (compare_py_tolerance_ || !tolerance_json_.empty()) {
    ApplyComparePyTolerances(compare_py_tolerance_, tolerance_json_, options);
  }
  return options;
}

int VerdictOptions::Report(const Trace& reference, const DiffResult& result) const {
  if (!html_.empty()) WriteFile(html_, DiffHtml(reference, result));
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
    if (std::error_code ignored; std::filesystem::is_regular_file(html_, ignored)) {
      WriteFile(html_, "<!doctype html><meta charset=\"utf-8\"><p>" + Xml(error.what()) + "\n");
    }
    throw;
  }
}

}  // namespace stagescope
