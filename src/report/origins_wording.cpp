#include <fmt/format.h>

#include "base/text.hpp"
#include "match/call_groups.hpp"
#include "report/origins_report.hpp"
#include "report/places.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostInputs = 6;
constexpr size_t kStepsShown = 3;  // At each end of a path.
constexpr int kDigits = 6;

std::string CellsText(const Trace& trace, const Birth& birth) {
  const FieldInfo& field = trace.FieldOf(birth.capture);
  if (field.shape.empty()) return {};
  std::string text = Grouped(birth.cells) + " of " + Counted(field.cells(), "cell");
  if (const auto cell = FirstCell(trace, birth)) {
    return text + (birth.cells == 1 ? ", at " : ", the first at ") + CellName(field, *cell);
  }
  return text + "; only level full tells which";
}

std::string InputsText(const LineageGraph& graph, const Birth& birth) {
  const Trace& trace = graph.trace();
  Lines there;
  Lines ranges;
  for (const auto& [input, value] : InputsAt(trace, birth)) {
    const FieldInfo& field = trace.FieldOf(input);
    const Summary& summary = graph.SummaryOf(input);
    if (value) {
      there.push_back(Printable(field.name) + " = " + ValueText(*value, kDigits));
    } else if (summary.OrdinaryCells(field) > 0) {
      const std::string low = ValueText(summary.Min(field.type), 3);
      const std::string high = ValueText(summary.Max(field.type), 3);
      ranges.push_back(Printable(field.name) + " " + (low == high ? low : low + " to " + high) +
                       (summary.special[kNan].count > 0 ? " and NaN" : "") +
                       (CellsOf(summary, kInfFamily).count > 0 ? " and Inf" : ""));
    }
  }
  Lines parts;
  for (const auto& [label, items] :
       {std::pair{"inputs there: ", &there}, {"inputs overall: ", &ranges}}) {
    if (items->size() > kMostInputs) {
      items->resize(kMostInputs);
      items->emplace_back("...");
    }
    if (!items->empty()) parts.push_back(label + Join(*items, ", "));
  }
  return Join(parts, "; ");
}

std::string OriginName(const OriginSearch& search, uint32_t position, const Style& style) {
  const Birth& birth = search.origins[position].birth;
  return fmt::format("the {}{} of {}", birth.expected ? "expected " : "",
                     EntryFor(kSpecialNames, birth.kind),
                     FieldText(search.graph->trace(), birth.capture, style));
}

std::string InputOriginText(const LineageGraph& graph, const Birth& birth) {
  const Trace& trace = graph.trace();
  std::vector<Link> sources;
  SourceFields fields(graph.trace(), SourceFields::kAll);
  graph.SourcesOf(birth.capture, fields, sources);
  const CallId owner = graph.OwnerOf(trace.CallOf(birth.capture));
  if (sources.empty()) {
    return "no recorded call wrote it: it came with the data, or from unmarked code";
  }
  if (sources.front().relation == Relation::kPresumed) {
    return "no recorded call wrote it: it came with the data, or from the code of " +
           CallText(trace, owner);
  }
  const Capture& earlier = trace.captures()[sources.front().from];
  return fmt::format("it was not there when {} {} it: look at the code between the two calls",
                     CallText(trace, earlier.call),
                     earlier.side == Side::kOutput ? "wrote" : "read");
}

std::string PathText(const Trace& trace, const SpecialOrigin& origin, const Style& style) {
  Lines steps;
  for (size_t i = 0; i < origin.path.size(); ++i) {
    if (i == kStepsShown && origin.path.size() > (2 * kStepsShown) + 1) {
      steps.push_back(Grouped(origin.path_length - (2 * kStepsShown)) + " more");
      i = origin.path.size() - kStepsShown;
    }
    steps.push_back(FieldText(trace, origin.path[i], style));
  }
  // Long paths get a line each.
  const std::string line = Join(steps, " -> ");
  return TextWidth(line) <= 72 ? " " + line : "\n    " + Join(steps, "\n    ");
}

std::string FateText(const Trace& trace, const SpecialOrigin& origin, const Style& style) {
  if (origin.survives) {
    return origin.path.empty() ? "it survives: nothing replaces it before the end"
                               : "it survives, through" + PathText(trace, origin, style);
  }
  const std::string end = "it is gone at " + FieldText(trace, origin.ended_by, style);
  return origin.path.empty() ? end : end + ", after" + PathText(trace, origin, style);
}

}  // namespace

std::optional<Index> FirstCell(const Trace& trace, const Birth& birth) {
  if (!birth.first) return std::nullopt;
  return Unravel(*birth.first, trace.FieldOf(birth.capture).shape, Order::kRowMajor);
}

std::vector<std::pair<CaptureId, std::optional<Value>>> InputsAt(const Trace& trace,
                                                                 const Birth& birth) {
  std::vector<std::pair<CaptureId, std::optional<Value>>> inputs;
  if (trace.SideOf(birth.capture) == Side::kInput) return inputs;
  const auto cell = FirstCell(trace, birth);
  for (const CaptureId input : trace.CapturesBeside(birth.capture)) {
    if (trace.SideOf(input) != Side::kInput) continue;
    std::optional<Value>& value = inputs.emplace_back(input, std::nullopt).second;
    const Shape& shape = trace.FieldOf(input).shape;
    if (!cell || !trace.captures()[input].has_values ||
        BroadcastFactor(shape, trace.FieldOf(birth.capture).shape) == 0) {
      continue;
    }
    Index index(cell->end() - static_cast<ptrdiff_t>(shape.size()), cell->end());
    for (size_t axis = 0; axis < shape.size(); ++axis) index[axis] %= shape[axis];
    value = ArrayView::Of(trace, input).At(index);
  }
  return inputs;
}

Lines ExplainOrigin(const OriginSearch& search, const SpecialOrigin& origin, const Style& style) {
  const LineageGraph& graph = *search.graph;
  const Trace& trace = graph.trace();
  const Birth& birth = origin.birth;
  const bool is_input = trace.SideOf(birth.capture) == Side::kInput;
  Lines lines = {CellsText(trace, birth),
                 is_input ? InputOriginText(graph, birth) : InputsText(graph, birth)};
  if (birth.cause != kNone) lines.push_back("caused by " + OriginName(search, birth.cause, style));
  if (birth.follows != kNone && birth.on_top) {
    lines.push_back("these cells come on top of " + OriginName(search, birth.follows, style));
  } else if (birth.follows != kNone) {
    lines.push_back("it may stem from " + OriginName(search, birth.follows, style) +
                    ", by a way that the marks do not show");
  }
  lines.push_back(FateText(trace, origin, style));
  if (!origin.receivers.empty())
    lines.push_back("exchanges pass it on to " + RanksText(origin.receivers));
  if (origin.first_gone != kNone) {
    const SpecialOrigin& first = search.origins[origin.first_gone];
    lines.push_back(fmt::format(
        "this began in {}; what {} made is gone",
        CallText(trace, trace.CallOf(first.birth.capture)),
        first.repeats == 0 ? "that call" : "that call and " + Grouped(first.repeats) + " more"));
  }
  if (origin.repeats > 0) {
    lines.push_back("the same happens in " + Counted(origin.repeats, "later call"));
  }
  if (origin.fails() && origin.looks_deliberate()) {
    lines.push_back("it looks like padding or a mask; if it is, say --expect " +
                    ShellWord(ExpectationName(trace.FieldOf(birth.capture).name)));
  }
  std::erase(lines, "");
  return lines;
}

NextSteps StepsAfter(const Trace& trace, const SpecialOrigin& origin) {
  const CaptureId capture = origin.birth.capture;
  const auto cell = FirstCell(trace, origin.birth);
  return {cell && trace.captures()[capture].has_values ? ShowCommand(trace, capture, *cell)
                                                       : ShowCommand(trace, trace.CallOf(capture)),
          DebugCommand(trace, capture, cell, true)};
}

}  // namespace stagescope
