#include "server/scene.hpp"

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "match/joined_fields.hpp"

namespace stagescope {

std::string Query::Text(std::string_view key) const {
  const auto found = items_.find(key);
  return found == items_.end() ? "" : found->second;
}

std::vector<std::optional<int64_t>> Query::Integers(std::string_view key) const {
  const std::string text = Text(key);
  std::vector<std::optional<int64_t>> numbers;
  if (Trimmed(text).empty()) return numbers;
  for (const std::string_view item : SplitUnescaped(text, ',')) {
    numbers.push_back(ParseNumber<int64_t>(Trimmed(item)));
    if (numbers.back().value_or(0) < 0 || (!numbers.back() && !Trimmed(item).empty())) {
      throw Error(Quoted(text) + " is not a list of numbers from 0, such as 5,,2");
    }
  }
  return numbers;
}

std::optional<int64_t> Query::Integer(std::string_view key) const {
  const auto numbers = Integers(key);
  return numbers.empty() ? std::nullopt : numbers.front();
}

Scene::Scene(const Trace* reference, const Trace& run, const DiffResult* diff)
    : reference_(reference), run_(run), diff_(diff), results_(run.captures().size(), kNone) {
  for (uint32_t result = 0; diff != nullptr && result < diff->results.size(); ++result) {
    results_[diff->results[result].run] = result;
  }
}

const Trace& Scene::recorded_run() const { return run_.joined ? run_.joined->source() : run_; }

std::string_view Scene::VerdictOf(CaptureId capture) const {
  if (results_[capture] != kNone) return WordOf(diff_->results[results_[capture]].ruling.standing);
  if (reference_ != nullptr) return "not compared";
  const auto& special = run_.DetailsOf(capture).summary.special;
  return std::ranges::any_of(special, [](const auto& cells) { return cells.count > 0; })
             ? "non-finite"
             : "recorded";
}

CaptureId Scene::Find(const Query& query) const {
  // The page knows a name as JSON has it, with a stand-in for each byte that is not UTF-8.
  const auto is_named = [](const std::string& name, const std::string& wanted) {
    return name == wanted ||
           (wanted.find("\uFFFD") != std::string::npos && Dump(name) == Dump(wanted));
  };
  const std::string stage = query.Text("stage");
  const auto number = static_cast<uint64_t>(query.Integer("call").value_or(0));
  const int64_t rank = query.Integer("rank").value_or(0);
  for (CallId call = 0; call < run_.calls().size(); ++call) {
    if (run_.calls()[call].number != number || run_.RankOf(call) != rank ||
        !is_named(run_.PathOf(call), stage))
      continue;
    for (const CaptureId capture : run_.CapturesOf(call)) {
      if (SideName(run_.SideOf(capture)) == query.Text("side") &&
          is_named(run_.FieldOf(capture).name, query.Text("field"))) {
        return capture;
      }
    }
  }
  throw Error(Quoted(run_.path) + " has no field " + Quoted(query.Text("field")) + " in " +
              Quoted(stage + "#" + std::to_string(number)) + ". Pick one in the overview");
}

const LineageGraph& Scene::lineage() const {
  const std::scoped_lock lock(mutex_);
  Progress unused;
  if (!lineage_) lineage_.emplace(run_, unused);
  return *lineage_;
}

const CallTimes& Scene::TimesOf(const Trace& trace) const {
  const std::scoped_lock lock(mutex_);
  return times_.try_emplace(&trace, trace).first->second;
}

Json Answer(const Scene& scene, std::string_view route, const Query& query) {
  static const std::map<std::string_view, Json (*)(const Scene&, const Query&)> routes = {
      {"summary", SummaryAnswer}, {"grid", GridAnswer},        {"growth", GrowthAnswer},
      {"field", FieldAnswer},     {"slice", SliceAnswer},      {"cell", CellAnswer},
      {"cells", CellsAnswer},     {"lineage", LineageAnswer},  {"origins", OriginsAnswer},
      {"profile", ProfileAnswer}, {"timeline", TimelineAnswer}};
  const auto found = routes.find(route);
  if (found == routes.end()) throw Error("there is no such request");
  return found->second(scene, query);
}

Json AnswerOrFailure(const std::function<Json()>& answer) {
  try {
    return answer();
  } catch (const std::exception& error) {
    return {{"failure", error.what()}};
  }
}

}  // namespace stagescope
