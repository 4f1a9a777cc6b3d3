#include "cli/verdict.hpp"

#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "cli/outputs.hpp"
#include "cli/terminal.hpp"
#include "report/diff_json.hpp"
#include "report/diff_text.hpp"
#include "report/junit.hpp"
#include "report/markup.hpp"
#include "server/page.hpp"

namespace stagescope {

void VerdictOptions::DeclareComparison(Command& command) {
  for (const OptionSpec& spec : kDiffOptions) command.RecordOption(spec, options_);
  for (const char* name : kSharedOptions) command.RecordOption(RecordOptionNamed(name), options_);
}

void VerdictOptions::Declare(Command& command) {
  DeclareComparison(command);
  command.Path("--html", "FILE", html_, "Also write a report with pictures, as one page");
  command.Switch("--json", json_, "Print one JSON object");
  command.Path("--junit", "FILE", junit_, "Also write a JUnit report");
}

int VerdictOptions::Report(const Trace& reference, const DiffResult& result) const {
  const NoMoreOpen mask({reference.path, result.run->path});
  if (!html_.empty()) WriteFile(html_, DiffHtml(reference, result));
  if (!junit_.empty()) WriteFile(junit_, DiffJunit(result));
  Print(json_ ? DiffJson(result)
              : DiffReport(result, DetailOf(result), Style::For(STDOUT_FILENO), true).Text());
  return result.exit_status();
}

int VerdictOptions::Guarded(std::vector<std::string> inputs,
                            const std::function<int()>& work) const {
  inputs.emplace_back(kDefaultMappingFile);
  for (const char* name : {"map", "tolerance-json"}) {
    if (options_.contains(name)) inputs.push_back(options_.at(name));
  }
  WithJsonErrors(json_, [&] {
    RequireApart({html_, junit_}, inputs);
    return kSuccess;
  });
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
