#include "server/scene.hpp"

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "diff/depth.hpp"
#include "report/wording.hpp"

namespace stagescope {
namespace {

// The page knows a name as JSON has it, with a stand-in for each byte that is not UTF-8.
bool IsNamed(const std::string& name, const std::string& wanted) {
  return name == wanted ||
         (wanted.find("\uFFFD") != std::string::npos && Dump(name) == Dump(wanted));
}

CaptureId CaptureAt(const Trace& trace, const Query& query) {
  const std::string stage = query.Text("stage");
  const std::string field = query.Text("field");
  const std::string process = query.Text("process");
  const auto number = static_cast<uint64_t>(query.Integer("call").value_or(0));
  const int64_t rank = query.Integer("rank").value_or(0);
  int64_t earlier = query.Integer("repeat").value_or(0);
  for (CallId call = 0; call < trace.calls().size(); ++call) {
    if (trace.calls()[call].number != number || trace.RankOf(call) != rank ||
        !IsNamed(trace.PathOf(call), stage) ||
        (!process.empty() && trace.ProcessOf(call).ordinal != process)) {
      continue;
    }
    for (const CaptureId capture : trace.CapturesOf(call)) {
      if (SideName(trace.SideOf(capture)) == query.Text("side") &&
          IsNamed(trace.FieldOf(capture).name, field) && earlier-- == 0) {
        return capture;
      }
    }
  }
  return kNone;
}

bool HasSpecialCells(const Trace& trace, CaptureId capture) {
  return std::ranges::any_of(trace.DetailsOf(capture).summary.special,
                             [](const auto& cells) { return cells.count > 0; });
}

}  // namespace

Json PlaceOf(const Trace& trace, CaptureId capture) {
  const CallId call = trace.CallOf(capture);
  const std::string& name = trace.FieldOf(capture).name;
  Json place = {{"stage", trace.PathOf(call)},
                {"call", trace.calls()[call].number},
                {"rank", trace.RankOf(call)},
                {"side", SideName(trace.SideOf(capture))},
                {"field", name}};
  if (trace.ProcessOf(call).ordinal != "0") place["process"] = trace.ProcessOf(call).ordinal;
  const auto earlier = std::ranges::count_if(trace.CapturesLike(call, name), [&](CaptureId id) {
    return id < capture && trace.SideOf(id) == trace.SideOf(capture) &&
           trace.FieldOf(id).name == name;
  });
  if (earlier > 0) place["repeat"] = earlier;
  return place;
}

Query QueryFor(const Json& place) {
  Query::Items items;
  for (const auto& [key, value] : place.items())
    items[key] = value.is_string() ? value.get<std::string>() : value.dump();
  return Query(std::move(items));
}

Scene::Scene(const Trace* reference, const Trace& run, const DiffResult* diff, Setting setting)
    : reference_(reference),
      recorded_run_(run),
      diff_(diff),
      setting_(std::move(setting)),
      results_(this->run().captures().size(), kNone) {
  if (diff == nullptr) return;
  for (uint32_t result = 0; result < diff->results.size(); ++result)
    results_[diff->results[result].run] = result;
  for (const Finding& finding : diff->findings) {
    findings_.emplace(diff->results[BlamedResult(*diff, finding)].run, &finding);
    findings_.emplace(diff->results[finding.result].run, &finding);
  }
}

const Finding* Scene::FindingAt(CaptureId capture) const {
  const auto found = findings_.find(capture);
  return found == findings_.end() ? nullptr : found->second;
}

std::optional<Standing> Scene::StandingOf(CaptureId capture) const {
  if (results_[capture] == kNone) return std::nullopt;
  const FieldResult& field = diff_->results[results_[capture]];
  // A field that is blamed for its halo has passed by its interior.
  const Finding* finding = field.halo_differs ? FindingAt(capture) : nullptr;
  return (finding != nullptr ? diff_->results[finding->result] : field).ruling.standing;
}

std::string_view Scene::VerdictOf(CaptureId capture) const {
  if (const auto standing = StandingOf(capture)) return WordOf(*standing);
  if (reference_ != nullptr) return "not compared";
  return HasSpecialCells(run(), capture) ? "non-finite" : "recorded";
}

CaptureId Scene::Find(const Query& query) const {
  if (const CaptureId capture = CaptureAt(run(), query); capture != kNone) return capture;
  const std::string rank = run().has_several_ranks() ? " on rank " + query.Text("rank") : "";
  throw Error(Quoted(run().path) + " has no field " + Quoted(query.Text("field")) + " in " +
              Quoted(query.Text("stage") + "#" + query.Text("call")) + Printable(rank) +
              ". Pick one in the overview");
}

const LineageGraph& Scene::LineageOf(const Trace& trace) const {
  Progress unused;
  return lineages_[&trace == &recorded_run_].Get([&] { return LineageGraph(trace, unused); });
}

const LineageGraph& Scene::lineage() const { return LineageOf(run()); }

const OriginSearch& Scene::origins() const {
  return origins_.Get([&] { return FindOrigins(LineageOf(recorded_run_), setting_.expect); });
}

const SpecialOrigin* Scene::OriginAt(const Query& query) const {
  const CaptureId capture =
      setting_.is_report || run().joined ? kNone : CaptureAt(recorded_run_, query);
  if (capture == kNone) return nullptr;
  const auto special = SummaryOf(recorded_run_, capture).special;
  if (std::ranges::none_of(special, [](const auto& cells) { return cells.count > 0; }))
    return nullptr;
  const SpecialOrigin* found = nullptr;
  for (const SpecialOrigin& origin : origins().origins) {
    if (origin.birth.capture == capture && (found == nullptr || origin.fails() > found->fails()))
      found = &origin;
  }
  return found;
}

const NoiseRuns& Scene::noise() const {
  return noise_.Get([&] { return NoiseRuns(*diff_->reference, run(), diff_->options.noise); });
}

const std::vector<DepthRow>& Scene::depth() const {
  return diff_->options.depth ? diff_->depth : depth_.Get([&] { return MeasureDepth(*diff_); });
}

const CallTimes& Scene::TimesOf(bool of_reference) const {
  if (of_reference && reference_ == nullptr) throw Error("there is no reference");
  return times_[of_reference].Get(
      [&] { return CallTimes(of_reference ? *reference_ : recorded_run_); });
}

const Timeline& Scene::TimelineOf(bool of_reference) const {
  return timelines_[of_reference].Get([&] { return Timeline(TimesOf(of_reference)); });
}

}  // namespace stagescope
