#include "report/lineage_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "report/json.hpp"
#include "report/markup.hpp"
#include "report/places.hpp"
#include "trace/specials.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostSourcesListed = 4;

std::string SpecialsText(const Summary& summary) {
  Words counts;
  for (size_t kind = 0; kind < kSpecialKinds; ++kind) {
    const uint64_t count = summary.special[kind].count;
    if (count > 0) counts.push_back(Grouped(count) + " " + kSpecialNames[kind]);
  }
  return Join(counts, ", ");
}

// The walk's fields by call, in the order in which the calls were reached.
std::vector<std::pair<CallId, std::vector<CaptureId>>> ByCall(const Trace& trace,
                                                              const LineageWalk& walk) {
  std::vector<std::pair<CallId, std::vector<CaptureId>>> calls;
  std::map<CallId, size_t> positions;
  for (const CaptureId capture : walk.fields) {
    const CallId call = trace.CallOf(capture);
    const auto [position, is_new] = positions.try_emplace(call, calls.size());
    if (is_new) calls.push_back({call, {}});
    calls[position->second].second.push_back(capture);
  }
  for (auto& [call, captures] : calls) std::ranges::sort(captures);
  return calls;
}

std::string LinksText(const Trace& trace, const std::vector<Link>& links) {
  constexpr std::array kIntroductions = {
      "", "copy of ", "shares cells with ", "changed since ", "", "presumably from "};
  Words sources;
  for (size_t i = 0; i < std::min(links.size(), kMostSourcesListed); ++i) {
    const auto [from, relation] = links[i];
    const bool introduced = i > 0 && links[i - 1].relation == relation;
    sources.push_back(fmt::format("{}{}{}", introduced ? "" : EntryFor(kIntroductions, relation),
                                  FieldText(trace, from),
                                  trace.SideOf(from) == Side::kInput ? " (input)" : ""));
  }
  if (links.size() > sources.size()) {
    sources.push_back(Grouped(links.size() - sources.size()) + " more");
  }
  return "<- " + Join(sources, ", ");
}

std::string DotString(const Words& lines) {
  Words escaped;
  for (const std::string& line : lines) {
    // Graphviz reads entities in plain labels too.
    if (!line.empty()) escaped.push_back(Replaced(Escaped(line, "\""), '&', "&amp;"));
  }
  return "\"" + Join(escaped, "\\n") + "\"";
}

}  // namespace

std::string LineageText(const LineageGraph& graph, const LineageWalk& walk, const Style& style) {
  const Trace& trace = graph.trace();
  std::map<CaptureId, std::vector<Link>> links;
  for (const auto& [from, to, relation] : walk.edges) {
    if (relation != Relation::kComputed) links[to].push_back({from, relation});
  }
  std::string text = fmt::format("What {} {} of {} {}:\n", SideName(trace.SideOf(walk.start)),
                                 style.Bold(Printable(trace.FieldOf(walk.start).name)),
                                 CallText(trace, trace.CallOf(walk.start)),
                                 walk.forward ? "flows into" : "came from");
  for (const auto& [call, captures] : ByCall(trace, walk)) {
    Table table("l");
    for (const CaptureId capture : captures) {
      const bool is_input = trace.SideOf(capture) == Side::kInput;
      std::string sources;
      if (links.contains(capture)) {
        sources = LinksText(trace, links[capture]);
      } else if (is_input && !walk.forward && !std::ranges::binary_search(walk.cut, capture)) {
        sources = "no recorded call wrote it";
      }
      const std::string specials = SpecialsText(graph.SummaryOf(capture));
      table.Add({SideName(trace.SideOf(capture)), Printable(trace.FieldOf(capture).name),
                 style.Dim(TypeText(trace.FieldOf(capture))),
                 specials.empty() ? "" : style.Bad(specials), sources});
    }
    const std::string site = SiteText(trace, call);
    text += style.Bold(CallText(trace, call)) + (site.empty() ? "" : "  " + style.Dim(site)) +
            "\n" + table.Text("  ");
  }
  if (!walk.cut.empty()) text += "and more: a greater --depth goes further\n";
  if (!trace.IsWhole()) text += style.Doubtful("warning: ") + "the trace is cut short\n";
  if (walk.forward && walk.cut.empty() && walk.edges.empty()) text += "No later call reads it.\n";
  return text;
}

std::string LineageJson(const LineageGraph& graph, const LineageWalk& walk) {
  const Trace& trace = graph.trace();
  std::map<CaptureId, size_t> positions;
  Json fields = Json::array();
  for (const CaptureId capture : walk.fields) {
    positions[capture] = fields.size();
    Json& field = fields.emplace_back(PlaceJson(trace, capture));
    const auto& special = graph.SummaryOf(capture).special;
    field["nan_count"] = special[kNan].count;
    field["posinf_count"] = special[kPositiveInf].count;
    field["neginf_count"] = special[kNegativeInf].count;
  }
  Json links = Json::array();
  for (const auto& [from, to, relation] : walk.edges) {
    links.push_back({{"source", positions.at(from)},
                     {"target", positions.at(to)},
                     {"relation", WordOf(relation)}});
  }
  return Dump({{"schema", kSchema},
               {"fields", std::move(fields)},
               {"links", std::move(links)},
               {"complete", walk.cut.empty() && trace.IsWhole()}});
}

std::string LineageDot(const LineageGraph& graph, const LineageWalk& walk) {
  const Trace& trace = graph.trace();
  std::string dot =
      "digraph lineage {\n  node [shape=box, fontname=\"sans-serif\"];\n"
      "  graph [fontname=\"sans-serif\", labeljust=l, color=gray];\n"
      "  edge [fontname=\"sans-serif\", fontsize=10];\n";
  for (const auto& [call, captures] : ByCall(trace, walk)) {
    dot += fmt::format("  subgraph cluster_{} {{\n    label={};\n", call,
                       DotString({CallText(trace, call), SiteText(trace, call)}));
    for (const CaptureId capture : captures) {
      const std::string specials = SpecialsText(graph.SummaryOf(capture));
      dot += fmt::format("    f{} [label={}{}{}{}];\n", capture,
                         DotString({trace.FieldOf(capture).name, specials}),
                         trace.SideOf(capture) == Side::kInput ? ", style=rounded" : "",
                         specials.empty() ? "" : ", color=red, fontcolor=red",
                         capture == walk.start ? ", penwidth=3" : "");
    }
    dot += "  }\n";
  }
  for (const auto& [from, to, relation] : walk.edges) {
    const bool plain = relation == Relation::kSame || relation == Relation::kComputed;
    dot += fmt::format("  f{} -> f{}{};\n", from, to,
                       plain ? ""
                             : fmt::format(" [label={}{}]", WordOf(relation),
                                           relation >= Relation::kChanged ? ", style=dashed" : ""));
  }
  return dot + "}\n";
}

}  // namespace stagescope
