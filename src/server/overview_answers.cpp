#include <algorithm>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "nonfinite/origins.hpp"
#include "report/depth_report.hpp"
#include "report/diff_text.hpp"
#include "report/origins_report.hpp"
#include "report/wording.hpp"
#include "server/scene.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostFindings = 200;
constexpr size_t kMostRows = 200;
constexpr size_t kMostColumns = 80;
constexpr size_t kMostPoints = 600;

// The error and the limit of noise, as shares of the field's scale.
std::pair<double, double> Shares(const Scene& scene, CaptureId capture) {
  if (scene.ResultOf(capture) == kNone) return {0, 0};
  const FieldResult& result = scene.diff()->results[scene.ResultOf(capture)];
  const double scale = result.ruling.scale > 0 ? result.ruling.scale : 1;
  return {result.error / scale, result.ruling.limit / scale};
}

// Of several captures, the greatest stands for all. Among those of one verdict that is the first,
// unless they pass.
auto Badness(const Scene& scene, CaptureId capture) {
  const uint32_t result = scene.ResultOf(capture);
  if (result == kNone) return std::pair(scene.VerdictOf(capture) == "recorded" ? 0 : 3, 0.0);
  const Standing standing = scene.diff()->results[result].ruling.standing;
  return std::pair(2 * static_cast<int>(standing),
                   IsBad(standing) ? 0 : Shares(scene, capture).first);
}

Json Mark(const Scene& scene, CaptureId capture) {
  Json json = PlaceJson(scene.run(), capture);
  json["verdict"] = scene.VerdictOf(capture);
  json["error"] = Number(Shares(scene, capture).first);
  json["limit"] = Number(Shares(scene, capture).second);
  return json;
}

bool Contains(const std::string& name, const std::string& part) {
  return part.empty() || Lowercase(name).find(part) != std::string::npos;
}

}  // namespace

Json SummaryAnswer(const Scene& scene, const Query& /*query*/) {
  const Trace& run = scene.run();
  Json json = {{"calls", run.calls().size()},
               {"findings", Json::array()},
               {"failures", Json::array()},
               {"whole", std::ranges::all_of(run.processes, &Process::whole)}};
  uint64_t last_number = 0;
  for (const Capture& capture : run.captures())
    last_number = std::max(last_number, run.calls()[capture.call].number);
  json["last_number"] = last_number;
  json["first"] = run.captures().empty() ? Json() : PlaceJson(run, 0);
  for (const Process& process : run.processes) {
    for (const Note& note : process.notes) {
      if (note.IsFailure() && json["failures"].size() < kMostFindings)
        json["failures"].push_back(PrintableLines(note.message));
    }
  }
  const DiffResult* diff = scene.diff();
  if (diff == nullptr) return json;
  json["verdict"] = WordOf(diff->verdict);
  json["report"] = DiffText(*diff, Detail::kBrief, Style());
  json["depth_plot"] = DepthPlot(*diff);
  json["finding_count"] = diff->findings.size();
  for (const Finding& finding :
       std::span(diff->findings).first(std::min(kMostFindings, diff->findings.size()))) {
    Json entry = PlaceJson(run, diff->results[BlamedResult(*diff, finding)].run);
    entry["verdict"] = WordOf(diff->results[finding.result].ruling.standing);
    entry["lines"] = ExplainFinding(*diff, finding);
    json["findings"].push_back(std::move(entry));
  }
  return json;
}

Json GridAnswer(const Scene& scene, const Query& query) {
  const Trace& run = scene.run();
  const auto number = query.Integer("number");
  const std::string stage_part = Lowercase(query.Text("stages"));
  const std::string field_part = Lowercase(query.Text("fields"));
  const bool only_bad = !query.Text("bad").empty();
  const auto stage_kept =
      Transformed(run.stages(), [&](auto& name) { return Contains(name, stage_part); });
  std::map<std::pair<uint32_t, Side>, size_t> rows;
  std::map<std::string_view, size_t> columns;
  std::map<std::pair<size_t, size_t>, CaptureId> worst;
  Json json = {{"rows", Json::array()},
               {"columns", Json::array()},
               {"cells", Json::array()},
               {"is_cut", false}};
  for (CaptureId id = 0; id < run.captures().size(); ++id) {
    const Capture& capture = run.captures()[id];
    const Call& call = run.calls()[capture.call];
    const std::string& name = run.FieldOf(id).name;
    if (!stage_kept[call.stage] || (number && call.number != static_cast<uint64_t>(*number)) ||
        !Contains(name, field_part) || (only_bad && Badness(scene, id).first < 3)) {
      continue;
    }
    const std::pair row(call.stage, capture.side);
    if ((rows.size() == kMostRows && !rows.contains(row)) ||
        (columns.size() == kMostColumns && !columns.contains(name))) {
      json["is_cut"] = true;
      continue;
    }
    if (rows.try_emplace(row, rows.size()).second) {
      json["rows"].push_back(
          {{"stage", run.stages()[call.stage]}, {"side", SideName(capture.side)}});
    }
    if (columns.try_emplace(name, columns.size()).second) json["columns"].push_back(name);
    CaptureId& kept = worst.try_emplace({rows[row], columns[name]}, id).first->second;
    if (Badness(scene, id) > Badness(scene, kept)) kept = id;
  }
  for (const auto& [position, capture] : worst) {
    Json& cell = json["cells"].emplace_back(Mark(scene, capture));
    cell["row"] = position.first;
    cell["column"] = position.second;
  }
  return json;
}

Json GrowthAnswer(const Scene& scene, const Query& query) {
  const Trace& run = scene.run();
  const CaptureId own = scene.Find(query);
  const Capture& like = run.captures()[own];
  std::vector<CaptureId> series;
  for (CaptureId id = 0; id < run.captures().size(); ++id) {
    const Capture& capture = run.captures()[id];
    if (capture.side == like.side &&
        run.calls()[capture.call].stage == run.calls()[like.call].stage &&
        run.RankOf(capture.call) == run.RankOf(like.call) &&
        run.FieldOf(id).name == run.FieldOf(own).name) {
      series.push_back(id);
    }
  }
  Json points = Json::array();
  const size_t step = (series.size() + kMostPoints - 1) / kMostPoints;
  for (size_t first = 0; first < series.size(); first += step) {
    const auto group = std::span(series).subspan(first, std::min(step, series.size() - first));
    points.push_back(
        Mark(scene, std::ranges::max(group, {}, [&](CaptureId id) { return Badness(scene, id); })));
  }
  return {{"points", points}};
}

Json LineageAnswer(const Scene& scene, const Query& query) {
  constexpr size_t kMostFields = 150;
  const LineageGraph& graph = scene.lineage();
  const CaptureId start = scene.Find(query);
  std::map<CaptureId, size_t> nodes = {{start, 0}};
  Json json = {
      {"nodes", Json::array({Mark(scene, start)})}, {"links", Json::array()}, {"is_cut", false}};
  json["nodes"][0]["level"] = 0;
  for (const bool forward : {false, true}) {
    const auto depth =
        static_cast<uint64_t>(std::min<int64_t>(query.Integer("depth").value_or(2), 64));
    for (const auto& edge : WalkLineage(graph, start, forward, depth).edges) {
      const auto [near, far] =
          forward ? std::pair(edge.from, edge.to) : std::pair(edge.to, edge.from);
      if (!nodes.contains(near) ||
          (!nodes.contains(far) && nodes.size() >= (forward ? 2 : 1) * kMostFields)) {
        json["is_cut"] = true;
        continue;
      }
      if (nodes.try_emplace(far, nodes.size()).second) {
        Json node = Mark(scene, far);
        node["level"] = json["nodes"][nodes[near]]["level"].get<int>() + (forward ? 1 : -1);
        json["nodes"].push_back(std::move(node));
      }
      json["links"].push_back({nodes[edge.from], nodes[edge.to]});
    }
  }
  for (const auto& [capture, node] : nodes) {
    const auto& special = graph.SummaryOf(capture).special;
    json["nodes"][node]["non_finite"] = special[0].count + special[1].count + special[2].count;
  }
  return json;
}

Json OriginsAnswer(const Scene& scene, const Query& /*query*/) {
  return Json::parse(OriginsJson(FindOrigins(scene.lineage(), "")));
}

}  // namespace stagescope
