#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "analysis/diff.hpp"
#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/launch.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/diff_text.hpp"
#include "report/wording.hpp"
#include "trace/job.hpp"

namespace stagescope {
namespace {

// No one process can tell that a call is missing from all of them.
int ReportUnpaired(const Launch& launch, bool has_no_verdict) {
  const auto map = launch.options.find("map");
  const DiffOptions options{.mapping =
                                map == launch.options.end() ? Mapping{} : LoadMapping(map->second)};
  const Trace reference = OpenTrace(launch.options.at("against"));
  const Trace run = OpenTrace(launch.trace);
  Progress unused;
  const DiffResult result = Diff(reference, run, options, unused);
  if (has_no_verdict || !result.findings.empty()) {
    Warn("compared as a whole\n" +
         DiffText(result, Detail::kEveryFinding, Style::For(STDERR_FILENO)));
    return Passes(result.verdict) ? kSuccess : kFinding;
  }
  int status = kSuccess;
  for (const Gap& gap : result.gaps) {
    // The processes judged the values that this trace may not have kept.
    if (gap.result != kNone && result.results[gap.result].ruling.reason == Reason::kSummariesOnly) {
      continue;
    }
    Warn("incomplete: " + ExplainGap(result, gap));
    status = kFinding;
  }
  return status;
}

}  // namespace

Action DefineRun(Command& command) {
  const auto launch = std::make_shared<Launch>();
  command.Describe(
      "Run a marked program and record its trace",
      "  stagescope run -o cpu.trace -- ./model --steps 10\n"
      "  stagescope run -o part.trace --stop-after 'diffusion/flux#7' -- python model.py\n\n"
      "Each option is also a variable: STAGESCOPE_TRACE, STAGESCOPE_STOP_AFTER and so on.\n"
      "Exit status: 0 success; 1 a finding under --against or --stop-on, or a failed check; 2\n"
      "recording failed or recorded nothing; otherwise the status of a program that failed.");
  command.Option("-o,--trace", "TRACE", "The directory to record into",
                 [launch](const std::string& path) { launch->trace = path; });
  for (const OptionSpec& spec : kRecordOptions) command.RecordOption(spec, launch->options);
  command.Arguments("-- PROGRAM ARGS...", launch->program, "the command to run");
  return [launch] {
    launch->options.merge(OptionsFromEnvironment());
    if (const char* trace = std::getenv("STAGESCOPE_TRACE");
        trace != nullptr && launch->trace.empty()) {
      launch->trace = trace;
    }
    if (launch->trace.empty() || launch->program.empty()) {
      throw Error("run needs a trace and a program: stagescope run -o TRACE -- PROGRAM ARGS...");
    }
    if (launch->options.contains("against") && std::filesystem::exists(kDefaultMappingFile)) {
      launch->options.emplace("map", kDefaultMappingFile);
    }
    const Recording recording = RecordProgram(*launch);
    if (recording.program_status != 0) return recording.program_status;
    if (recording.has_findings) return kFinding;
    if (!recording.succeeded) return kUnusable;
    if (recording.is_split_differently && !recording.may_lack_calls) {
      Warn("incomplete: " + LeftToDiff(launch->options.at("against"), launch->trace));
      return kFinding;
    }
    return recording.may_lack_calls ? ReportUnpaired(*launch, recording.is_split_differently)
                                    : kSuccess;
  };
}

}  // namespace stagescope
