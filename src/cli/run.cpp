#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/launch.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/against.hpp"

namespace stagescope {
namespace {

int Run(const Launch& launch) {
  const Recording recording = RecordProgram(launch);
  int status = recording.succeeded ? kSuccess : kUnusable;
  if (launch.options.contains("against") && recording.has_calls) {
    try {
      const auto [verdict, report] = ConcludeAgainst(
          launch.trace, RecordSettings::Parse(launch.options), recording.rank, OpenTrace);
      Warn(report);
      if (verdict != kSuccess) status = verdict;
    } catch (const Error& error) {
      Warn(error.what());
      status = kUnusable;
    }
  }
  if (recording.program_status != 0) return recording.program_status;
  return recording.has_findings ? kFinding : status;
}

}  // namespace

Action DefineRun(Command& command) {
  const auto launch = std::make_shared<Launch>();
  command.Describe(
      "Run a wrapped or marked program, and record its trace",
      "  stagescope run -o cpu.trace -- ./model --steps 10\n"
      "  stagescope run -o part.trace --stop-after 'diffusion/flux#7' -- python model.py\n\n"
      "Each option is also a variable: STAGESCOPE_TRACE, STAGESCOPE_STOP_AFTER and so on.\n"
      "Exit status: 0 success; 1 a finding under --against or --stop-on, or a failed check; 2\n"
      "recording failed or recorded nothing; otherwise the status of a program that failed.");
  command.Option("-o,--trace", "TRACE", "The directory to record into",
                 [launch](const std::string& path) { launch->trace = path; });
  for (const OptionSpec& spec : kRecordOptions) command.RecordOption(spec, launch->options);
  command.Arguments("-- PROGRAM ARGS...", launch->words, "the command to run");
  return [launch] {
    launch->options.merge(OptionsFromEnvironment());
    if (const char* trace = std::getenv("STAGESCOPE_TRACE");
        trace != nullptr && launch->trace.empty()) {
      launch->trace = trace;
    }
    if (launch->trace.empty() || launch->words.empty()) {
      throw Error("run needs a trace and a program: stagescope run -o TRACE -- PROGRAM ARGS...");
    }
    return Run(*launch);
  };
}

}  // namespace stagescope
