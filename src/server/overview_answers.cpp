// Many fields at once: by stage, by call, by depth and by lineage.
#include <tsl/robin_map.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "base/transformed.hpp"
#include "report/depth_report.hpp"
#include "report/wording.hpp"
#include "server/answers.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostRows = 60;
constexpr size_t kMostInRow = 40;
constexpr size_t kMostPoints = 600;
constexpr size_t kMostNodes = 60;

// As a share of the field's scale.
double ShareOf(const FieldResult& field, double error) {
  return error / (field.ruling.scale > 0 ? field.ruling.scale : 1);
}

// From this rank on, something is amiss.
constexpr int kAmiss = 3;

// Of several captures, the greatest stands for all. Among those of one verdict that is the first,
// unless they pass.
std::pair<int, double> Badness(const Scene& scene, CaptureId capture) {
  const std::optional<Standing> standing = scene.StandingOf(capture);
  if (!standing) return {scene.VerdictOf(capture) == "recorded" ? 0 : kAmiss, 0};
  const FieldResult& field = scene.diff()->results[scene.ResultOf(capture)];
  return {2 * static_cast<int>(*standing), IsBad(*standing) ? 0 : ShareOf(field, field.error)};
}

Json Mark(const Scene& scene, CaptureId capture) {
  const Trace& run = scene.run();
  return {{"place", PlaceOf(run, capture)},
          {"title", run.SelectorOf(run.CallOf(capture)).Text() + " " +
                        SideName(run.SideOf(capture)) + " " + Printable(run.FieldOf(capture).name)},
          {"verdict", scene.VerdictOf(capture)}};
}

// A number, or words for what has no place on a scale of errors.
Json ErrorOf(const Scene& scene, CaptureId capture) {
  if (scene.ResultOf(capture) == kNone) return "not compared";
  const FieldResult& field = scene.diff()->results[scene.ResultOf(capture)];
  const Reason reason = field.ruling.reason;
  if (reason == Reason::kNonFinite || !std::isfinite(ShareOf(field, field.error)))
    return "NaN or Inf";
  if (reason == Reason::kShape) return "other shape";
  if (reason == Reason::kFill) return "other fill";
  const Standing standing = *scene.StandingOf(capture);
  if (field.error > 0 || standing <= Standing::kEquivalent) return ShareOf(field, field.error);
  return field.halo_differs ? "in the halo" : "not measured";
}

bool Contains(const std::string& name, const std::string& part) {
  return part.empty() || Lowercase(name).find(Lowercase(part)) != std::string::npos;
}

// The worst capture of each stage, side and name that the query keeps, in the order of the first.
std::vector<CaptureId> WorstOfEach(const Scene& scene, const Query& query) {
  const Trace& run = scene.run();
  const auto number = query.Integer("number");
  const auto rank = query.Integer("only");
  const std::string stage_part = query.Text("stages");
  const std::string field_part = query.Text("fields");
  const auto stage_kept =
      Transformed(run.stages(), [&](auto& name) { return Contains(name, stage_part); });
  std::unordered_map<std::string_view, uint32_t> numbers;
  const auto names = Transformed(run.fields(), [&](const FieldInfo& field) {
    return Contains(field.name, field_part)
               ? numbers.try_emplace(field.name, numbers.size()).first->second
               : kNone;
  });
  tsl::robin_map<uint64_t, size_t> positions;
  std::vector<std::pair<CaptureId, std::pair<int, double>>> worst;
  for (CaptureId id = 0; id < run.captures().size(); ++id) {
    const Capture& capture = run.captures()[id];
    const Call& call = run.calls()[capture.call];
    if (!stage_kept[call.stage] || names[capture.field] == kNone ||
        (number && call.number != static_cast<uint64_t>(*number)) ||
        (rank && run.RankOf(capture.call) != *rank)) {
      continue;
    }
    const uint64_t key = (2 * ((call.stage * numbers.size()) + names[capture.field])) +
                         (capture.side == Side::kInput ? 1 : 0);
    const auto badness = Badness(scene, id);
    const auto [known, is_new] = positions.try_emplace(key, worst.size());
    if (is_new) worst.emplace_back(id, badness);
    if (badness > worst[known->second].second) worst[known->second] = {id, badness};
  }
  if (query.Has("bad"))
    std::erase_if(worst, [](const auto& each) { return each.second.first < kAmiss; });
  return Transformed(worst, [](const auto& each) { return each.first; });
}

// The last parts of a path: as few as no other stage ends with.
std::string_view DistinctEnd(const Trace& trace, std::string_view path) {
  for (size_t cut = path.rfind('/'); cut != std::string_view::npos && cut > 0;
       cut = path.rfind('/', cut - 1)) {
    const auto is_alike = [&](std::string_view other) {
      return other != path && (other.ends_with(path.substr(cut)) || other == path.substr(cut + 1));
    };
    if (std::ranges::none_of(trace.stages(), is_alike)) return path.substr(cut + 1);
  }
  return path;
}

}  // namespace

Json GridAnswer(const Scene& scene, const Query& query) {
  const Trace& run = scene.run();
  std::unordered_map<uint32_t, size_t> row_of_stage;
  std::vector<std::vector<CaptureId>> rows;
  for (const CaptureId id : WorstOfEach(scene, query)) {
    const auto [row, is_new] =
        row_of_stage.try_emplace(run.calls()[run.CallOf(id)].stage, rows.size());
    if (is_new) rows.emplace_back();
    rows[row->second].push_back(id);
  }
  // What is amiss has a budget of its own, so that no healthy stage or field pushes it out.
  const auto is_amiss = [&](CaptureId id) { return Badness(scene, id).first > kAmiss; };
  Json json = {{"rows", Json::array()}};
  size_t left_out = 0;
  std::array<size_t, 2> rows_shown{};
  for (const std::vector<CaptureId>& row : rows) {
    if (++rows_shown[std::ranges::any_of(row, is_amiss)] > query.Most(kMostRows)) {
      left_out += row.size();
      continue;
    }
    Json fields = Json::array();
    std::array<size_t, 2> shown{};
    for (const CaptureId id : row) {
      const bool fits = ++shown[is_amiss(id)] <= query.Most(kMostInRow);
      if (fits) fields.push_back(Mark(scene, id));
      if (!fits) ++left_out;
    }
    json["rows"].push_back(
        {{"stage", run.PathOf(run.CallOf(row.front()))}, {"fields", std::move(fields)}});
  }
  json["left_out"] = left_out;
  return json;
}

Json GrowthAnswer(const Scene& scene, const Query& query) {
  const Trace& run = scene.run();
  const CaptureId own = scene.Find(query);
  const Capture& like = run.captures()[own];
  std::vector<CaptureId> all;
  for (CaptureId id = 0; id < run.captures().size(); ++id) {
    const Capture& capture = run.captures()[id];
    if (capture.side == like.side &&
        run.calls()[capture.call].stage == run.calls()[like.call].stage &&
        run.RankOf(capture.call) == run.RankOf(like.call) &&
        run.FieldOf(id).name == run.FieldOf(own).name) {
      all.push_back(id);
    }
  }
  std::span series(all);
  if (query.Has("near") && all.size() > kMostPoints) {
    const auto at = static_cast<size_t>(std::ranges::lower_bound(all, own) - all.begin());
    series = series.subspan(
        std::clamp(at, kMostPoints / 2, all.size() - (kMostPoints / 2)) - (kMostPoints / 2),
        kMostPoints);
  }
  Json points = Json::array();
  const size_t step = (series.size() + kMostPoints - 1) / kMostPoints;
  for (size_t first = 0; first < series.size(); first += step) {
    const auto group = series.subspan(first, std::min(step, series.size() - first));
    const CaptureId worst =
        std::ranges::max(group, {}, [&](CaptureId id) { return Badness(scene, id); });
    Json& point = points.emplace_back(Mark(scene, worst));
    point["error"] = ErrorOf(scene, worst);
    const uint32_t result = scene.ResultOf(worst);
    if (result == kNone || scene.diff()->CriterionOf(result).tolerance) continue;
    const FieldResult& field = scene.diff()->results[result];
    if (const double limit = ShareOf(field, field.ruling.limit); limit > 0 && std::isfinite(limit))
      point["limit"] = limit;
  }
  Json json = {{"points", std::move(points)}, {"calls", all.size()}, {"step", step}};
  if (const uint32_t result = scene.ResultOf(own); result != kNone) {
    json["passing"] = HowItPasses(scene.diff()->CriterionOf(result).tolerance.has_value(),
                                  scene.diff()->results[result].has_noise);
  }
  return json;
}

Json DepthAnswer(const Scene& scene, const Query& /*query*/) {
  if (scene.diff() == nullptr) return {{"svg", ""}, {"places", Json::array()}};
  const DiffResult& diff = *scene.diff();
  const auto place = [&](const DepthRow& row) {
    return PlaceOf(scene.run(), diff.results[row.result].run);
  };
  return {{"svg", DepthPlot(diff, scene.depth())}, {"places", Transformed(scene.depth(), place)}};
}

Json LineageAnswer(const Scene& scene, const Query& query) {
  const Trace& run = scene.run();
  const LineageGraph& graph = scene.lineage();
  const CaptureId start = scene.Find(query);
  const auto depth =
      static_cast<uint64_t>(std::min<int64_t>(query.Integer("depth").value_or(2), 64));
  std::map<CaptureId, size_t> positions = {{start, 0}};
  std::vector<std::pair<CaptureId, int>> levels = {{start, 0}};
  std::set<CaptureId> left_out;
  std::vector<std::array<size_t, 2>> links;
  for (const bool forward : {false, true}) {
    const size_t most = levels.size() + query.Most(kMostNodes);
    for (const auto& edge : WalkLineage(graph, start, forward, depth).edges) {
      const auto [near, far] =
          forward ? std::pair(edge.from, edge.to) : std::pair(edge.to, edge.from);
      if (!positions.contains(near) || (!positions.contains(far) && levels.size() >= most)) {
        if (!positions.contains(far)) left_out.insert(far);
        continue;
      }
      if (positions.try_emplace(far, levels.size()).second)
        levels.emplace_back(far, levels[positions[near]].second + (forward ? 1 : -1));
      links.push_back({positions[edge.from], positions[edge.to]});
    }
  }
  // A field that is also reached by a longer way moves outward, so that every link points right.
  for (size_t round = 0, moves = 1; moves > 0 && round < levels.size(); ++round) {
    moves = 0;
    for (const auto& [from, to] : links) {
      int& left = levels[from].second;
      int& right = levels[to].second;
      if (left < right) continue;
      ++moves;
      if (left < 0) left = right - 1;
      if (left > 0) right = left + 1;
    }
  }
  Json nodes = Json::array();
  for (const auto& [capture, level] : levels) {
    Json& node = nodes.emplace_back(Mark(scene, capture));
    CallSelector selector = run.SelectorOf(run.CallOf(capture));
    selector.path = DistinctEnd(run, run.PathOf(run.CallOf(capture)));
    node["label"] = selector.Text();
    node["level"] = level;
    node["is_non_finite"] =
        graph.CountOf(capture, kNanFamily) + graph.CountOf(capture, kInfFamily) > 0;
  }
  return {{"nodes", std::move(nodes)}, {"links", links}, {"left_out", left_out.size()}};
}

}  // namespace stagescope
