#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/origins_report.hpp"

namespace stagescope {
namespace {

struct NanArguments {
  std::string trace;
  Options options;
  bool all = false;
  bool json = false;
};

int Search(NanArguments& given) {
  const Trace trace = OpenTrace(given.trace);
  const LineageGraph graph(trace, ProgressBar("reading").progress());
  const OriginSearch search = FindOrigins(graph, given.options["expect"]);
  Print(given.json ? OriginsJson(search)
                   : OriginsReport(search, given.all, Style::ForOutput()).Text());
  return search.exit_status();
}

}  // namespace

Action DefineNan(Command& command) {
  const auto given = std::make_shared<NanArguments>();
  command.Describe(
      "Trace every NaN and Inf back to where it was born",
      "  stagescope nan run.trace\n"
      "  stagescope nan run.trace --expect sst --expect 'attention:scores=-inf'\n\n"
      "Exit status: 0 no unexpected origin survives; 1 one does, or a part of the run is\n"
      "missing; 2 unreadable input.");
  command.Argument("TRACE", given->trace, "A trace, or a Serialbox archive as DIR or DIR:PREFIX");
  command.RecordOption(RecordOptionNamed("expect"), given->options);
  command.Switch("--all", given->all, "Every origin in full");
  command.Switch("--json", given->json, "Print one JSON object");
  return [given] { return WithJsonErrors(given->json, [&] { return Search(*given); }); };
}

}  // namespace stagescope
