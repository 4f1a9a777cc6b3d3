#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/terminal.hpp"
#include "formats/open.hpp"
#include "report/show_text.hpp"
#include "report/values_text.hpp"

namespace stagescope {
namespace {

constexpr size_t kCallsListed = 20;

struct ShowArguments {
  std::string trace;
  std::string call;
  std::string field;
  Options filters;
  bool input = false;
  bool all = false;
};

std::string Show(const ShowArguments& given) {
  const Trace trace = OpenTrace(given.trace);
  const Style style = Style::ForOutput();
  if (!given.call.empty()) {
    const CallId call = trace.Select(CallSelector::Parse(given.call));
    if (given.field.empty()) return CallDetailText(trace, call, style);
    return ValuesText(trace, call, given.field, given.input, given.all, style);
  }
  const Filter filter(FilterTextOf(given.filters));
  const auto misses = filter.Misses(trace.stages(), trace.FieldNames());
  if (!misses.empty()) throw Error(misses.front().message);
  std::string tree = CallTreeText(
      trace, filter, given.all ? std::numeric_limits<size_t>::max() : kCallsListed, style);
  if (given.filters.empty()) return OverviewText(trace, style) + "\n" + tree;
  if (tree.empty()) throw Error("the filters match no call of " + Quoted(given.trace));
  return tree;
}

}  // namespace

Action DefineShow(Command& command) {
  const auto given = std::make_shared<ShowArguments>();
  command.Describe("Print a trace's origin and calls, one call's fields, or a field's values",
                   "  stagescope show run.trace\n"
                   "  stagescope show run.trace 'diffusion/flux#7'\n"
                   "  stagescope show run.trace 'diffusion/flux@step=7' 'flx[60:,0:4,2]'");
  command.Argument("TRACE", given->trace, "A trace, a Serialbox archive, or a file of arrays");
  command.Argument("CALL", given->call, "A call: 'path#7' or 'path@step=7'", false);
  command.Argument("FIELD", given->field, "A field or a slice of it: 'u' or 'u[2,0:4,:]'", false);
  command.Switch("--input", given->input, "The input, where a call has an output of the same name");
  command.Switch("--all", given->all, "Every call, or every value with all its digits");
  command.FilterOptions(given->filters);
  return [given] {
    Print(Show(*given));
    return kSuccess;
  };
}

}  // namespace stagescope
