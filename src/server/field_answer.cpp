// What is known of one field, but for its cells.
#include "base/error.hpp"
#include "base/text.hpp"
#include "report/origins_report.hpp"
#include "report/wording.hpp"
#include "server/answers.hpp"
#include "server/source_excerpt.hpp"
#include "trace/option_tables.hpp"

namespace stagescope {
namespace {

Json SideJson(const Trace& trace, CaptureId capture) {
  const FieldInfo& field = trace.FieldOf(capture);
  const CallId call = trace.CallOf(capture);
  Json json = {{"type", TypeText(field)},
               {"order", field.order == Order::kRowMajor ? "row-major" : "column-major"},
               {"meta", DescribeMeta(trace.InheritedMeta(call))},
               {"source", SiteText(trace, call)}};
  if (field.fill) json["fill"] = ValueText(*field.fill);
  if (!trace.captures()[capture].has_summary) return json;
  const Summary& summary = trace.DetailsOf(capture).summary;
  if (summary.OrdinaryCells(field) > 0) {
    json["range"] =
        ValueText(summary.Min(field.type), 6) + " to " + ValueText(summary.Max(field.type), 6);
  }
  const auto& special = summary.special;
  if (special[0].count + special[1].count + special[2].count > 0) {
    json["NaN, Inf"] =
        Grouped(special[0].count) + ", " + Grouped(special[1].count + special[2].count);
  }
  return json;
}

// With the options of this comparison, so that it has the same arrays.
std::string ShellCommand(const Scene& scene, CaptureId capture) {
  const Trace& run = scene.run();
  Options given = scene.diff()->options.given;
  if (const std::string& path = scene.diff()->options.mapping.path; !path.empty())
    given["map"] = path;
  std::string command = "stagescope shell";
  for (const std::string& word :
       {scene.reference()->path, run.path, run.SelectorOf(run.CallOf(capture)).Text(),
        Escaped(run.FieldOf(capture).name, "")})
    command += " " + ShellWord(word);
  if (run.SideOf(capture) == Side::kInput) command += " --input";
  for (const auto& [name, value] : given) {
    const auto* spec = std::ranges::find(kDiffOptions, name, &OptionSpec::name);
    const bool is_switch = spec != kDiffOptions.end() && spec->value.empty();
    if (name != "expect") command += " --" + name + (is_switch ? "" : "=" + ShellWord(value));
  }
  return command;
}

// The nearest call of the same stage and rank that has this field.
Json NeighbourOf(const Trace& run, CaptureId own, int64_t direction) {
  const Call& call = run.calls()[run.CallOf(own)];
  for (int64_t id = own + direction; id >= 0 && id < std::ssize(run.captures()); id += direction) {
    const auto capture = static_cast<CaptureId>(id);
    const Call& other = run.calls()[run.CallOf(capture)];
    if (other.stage == call.stage && &other != &call && run.SideOf(capture) == run.SideOf(own) &&
        run.RankOf(run.CallOf(capture)) == run.RankOf(run.CallOf(own)) &&
        run.FieldOf(capture).name == run.FieldOf(own).name) {
      return PlaceOf(run, capture);
    }
  }
  return {};
}

void AddFindingsAround(const Scene& scene, const Finding* finding, Json& json) {
  const DiffResult& diff = *scene.diff();
  const size_t count = diff.findings.size();
  if (count == 0) return;
  const auto place = [&](size_t position) {
    return PlaceOf(scene.run(),
                   diff.results[BlamedResult(diff, diff.findings[position % count])].run);
  };
  const auto own = static_cast<size_t>(finding == nullptr ? 0 : finding - diff.findings.data());
  json["around"]["previous_finding"] = place(own + count - 1);
  json["around"]["next_finding"] = place(finding == nullptr ? 0 : own + 1);
  if (finding != nullptr)
    json["position"] = "Finding " + Grouped(own + 1) + " of " + Grouped(count);
}

Json SourcesJson(const Scene& scene, CaptureId capture) {
  const bool reads = !scene.setting().is_report;
  const DiffResult* diff = scene.diff();
  const uint32_t result = scene.ResultOf(capture);
  Json sources = Json::array();
  const auto add = [&](const char* side, Json excerpt) {
    if (!excerpt.is_null()) sources.emplace_back(std::move(excerpt))["side"] = side;
  };
  if (result != kNone && diff->statement && scene.FindingAt(capture) == diff->findings.data()) {
    if (diff->statement->reference)
      add("reference", ExcerptOf(*diff->statement->reference, *diff->reference, reads));
    add("run", ExcerptOf(diff->statement->port, scene.run(), reads));
    return sources;
  }
  if (result != kNone) {
    add("reference", ExcerptOf(*diff->reference,
                               diff->reference->CallOf(diff->results[result].reference), reads));
  }
  add("run", ExcerptOf(scene.run(), scene.run().CallOf(capture), reads));
  return sources;
}

}  // namespace

Json FieldAnswer(const Scene& scene, const Query& query) {
  const Trace& run = scene.run();
  const Style style = Style::ForPage();
  const CaptureId capture = scene.Find(query);
  const uint32_t result = scene.ResultOf(capture);
  const Finding* finding = scene.FindingAt(capture);
  Json json = {{"place", PlaceOf(run, capture)},
               {"title", CallText(run, run.CallOf(capture)) + "  " + SideName(run.SideOf(capture)) +
                             " " + Printable(run.FieldOf(capture).name)},
               {"verdict", scene.VerdictOf(capture)},
               {"sources", SourcesJson(scene, capture)}};
  json["around"] = {{"previous_call", NeighbourOf(run, capture, -1)},
                    {"next_call", NeighbourOf(run, capture, 1)}};
  json["sides"]["run"] = SideJson(run, capture);
  std::string debug = run.joined ? "" : DebugCommand(run, capture, std::nullopt, false);
  Document told;
  if (scene.diff() != nullptr) AddFindingsAround(scene, finding, json);
  if (result != kNone) {
    const DiffResult& diff = *scene.diff();
    json["sides"]["reference"] = SideJson(*diff.reference, diff.results[result].reference);
    for (std::string& line :
         finding != nullptr ? ExplainFault(diff, *finding) : ExplainResult(diff, result, style))
      told.Line(std::move(line));
    if (finding != nullptr) debug = StepsAfter(diff, *finding).debug;
  }
  if (const SpecialOrigin* origin = scene.OriginAt(query)) {
    told.Line(
        style.Bold("an origin of " + std::string(EntryFor(kSpecialNames, origin->birth.kind))) +
        (origin->birth.expected ? ", which is expected" : ""));
    // Its links would be to captures of the recorded run.
    const Style own = &run == &scene.recorded_run() ? style : Style();
    for (const std::string& line : ExplainOrigin(scene.origins(), *origin, own))
      told.Line("  " + line);
    if (finding == nullptr) debug = StepsAfter(scene.recorded_run(), *origin).debug;
  }
  if (run.joined) {
    const auto [source, piece, cell] =
        AsRecorded(run, capture, finding != nullptr ? BlamedCells(*finding) : BadCells());
    json["piece"] = {{"place", PlaceOf(*source, piece)}, {"index", cell.value_or(Index())}};
  }
  json["told"] = DocumentJson(told, run, Query());
  json["commands"] = Json::array();
  if (!debug.empty()) json["commands"].push_back(debug);
  if (result != kNone && scene.diff()->PairOf(result).HasValues() &&
      !scene.setting().has_unsaved_rules)
    json["commands"].push_back(ShellCommand(scene, capture));
  return json;
}

}  // namespace stagescope
