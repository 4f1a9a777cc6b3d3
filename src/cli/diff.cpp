#include "analysis/diff.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/diff_json.hpp"
#include "report/diff_text.hpp"

namespace stagescope {
namespace {

struct Arguments {
  std::string reference;
  std::string run;
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<double> ulp;
  Options filters;
  bool all = false;
  bool common = false;
  bool json = false;
};

int Compare(const Arguments& given) {
  const DiffOptions options{.tolerance = MakeTolerance(given.rtol, given.atol, given.ulp),
                            .filter = FilterTextOf(given.filters),
                            .common_only = given.common,
                            .locate_all = given.all};
  const Trace reference = OpenTrace(given.reference);
  const Trace run = OpenTrace(given.run);
  const DiffResult result = Diff(reference, run, options, ProgressBar("comparing").progress());
  Print(given.json ? DiffJson(result, given.all)
                   : DiffText(result, given.all, Style::For(STDOUT_FILENO)));
  return Passes(result.verdict) ? kSuccess : kFinding;
}

}  // namespace

Action DefineDiff(Command& command) {
  const auto given = std::make_shared<Arguments>();
  command.Describe("Compare two traces and name the first stage that differs",
                   "  stagescope diff cpu.trace gpu.trace\n"
                   "  stagescope diff archive:model gpu.trace --rtol 1e-6 --all\n\n"
                   "Exit status: 0 identical or equivalent; 1 suspect, wrong or incomplete;\n"
                   "2 unreadable input, or nothing to compare.");
  command.Argument("REF", given->reference,
                   "The trusted trace, or Serialbox archive as DIR or DIR:PREFIX");
  command.Argument("RUN", given->run, "The one to judge");
  command.Number("--rtol", given->rtol, "Relative tolerance, cell by cell, as in numpy");
  command.Number("--atol", given->atol, "Absolute tolerance, as in numpy");
  command.Number("--ulp", given->ulp, "Also pass cells at most this many ulp apart");
  command.Switch("--all", given->all, "Every finding, and the table of stage against field");
  command.Switch("--common", given->common, "Compare only the calls and fields that both have");
  command.FilterOptions(given->filters);
  command.Switch("--json", given->json, "Print one JSON object");
  return [given] {
    try {
      return Compare(*given);
    } catch (const Error& error) {
      if (given->json) Print(ErrorJson(error.what()));
      throw;
    }
  };
}

}  // namespace stagescope
