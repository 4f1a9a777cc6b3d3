#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/lineage_report.hpp"

namespace stagescope {
namespace {

struct LineageArguments {
  std::string trace;
  std::string call;
  std::string field;
  uint64_t depth = 8;
  bool input = false;
  bool forward = false;
  bool json = false;
  bool dot = false;
};

int PrintLineage(const LineageArguments& given) {
  if (given.json && given.dot) throw Error("--json and --dot are two forms of output; choose one");
  const Trace trace = OpenTrace(given.trace);
  const LineageGraph graph(trace, ProgressBar("reading").progress());
  const CaptureId start = trace.SelectField(trace.Select(CallSelector::Parse(given.call)),
                                            Unescaped(given.field), given.input);
  const LineageWalk walk = WalkLineage(graph, start, given.forward, given.depth);
  if (given.json) Print(LineageJson(graph, walk));
  if (given.dot) Print(LineageDot(graph, walk));
  if (!given.json && !given.dot) Print(LineageText(graph, walk, Style::ForOutput()));
  return kSuccess;
}

}  // namespace

Action DefineLineage(Command& command) {
  const auto given = std::make_shared<LineageArguments>();
  command.Describe("Print what a field came from, or what it flows into",
                   "  stagescope lineage run.trace 'diffusion/flux#7' flx\n"
                   "  stagescope lineage run.trace init u --forward --dot | dot -Tsvg > u.svg");
  command.Argument("TRACE", given->trace, "A trace, or a Serialbox archive as DIR or DIR:PREFIX");
  command.Argument("CALL", given->call, "A call: 'path#7' or 'path@step=7'");
  command.Argument("FIELD", given->field, "A field of that call");
  command.Switch("--input", given->input, "The input, where a call has an output of the same name");
  command.Switch("--forward", given->forward, "What it flows into");
  command.Count("--depth", given->depth, "Through this many calls; 8 by default");
  command.Switch("--json", given->json, "Print one JSON object");
  command.Switch("--dot", given->dot, "Print a graph for Graphviz");
  return [given] { return WithJsonErrors(given->json, [&] { return PrintLineage(*given); }); };
}

}  // namespace stagescope
