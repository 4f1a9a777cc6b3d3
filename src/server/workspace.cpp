#include "server/workspace.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/open.hpp"
#include "server/answers.hpp"
#include "server/trace_files.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostStudies = 3;

std::set<std::string> TracesOf(const Workspace::Given& given) {
  std::set<std::string> traces;
  AddNeighbours(given.reference, traces);
  AddNeighbours(given.run, traces);
  return traces;
}

std::string ValueIn(const Options& options, const char* name) {
  return options.contains(name) ? options.at(name) : "";
}

std::optional<KeptCheck> CheckIn(const std::string& directory) {
  return directory.empty() ? std::nullopt : KeptCheck::Read(directory);
}

// Those of the viewer's own command line come first.
Options WithThoseOf(const std::optional<KeptCheck>& check, Options options) {
  if (check) options.insert(check->options.begin(), check->options.end());
  return options;
}

}  // namespace

// All but `progress` is under the workspace's lock.
struct Workspace::Study {
  std::string reference;
  std::string run;
  FileStamp stamp;
  std::string activity;  // Empty when there is nothing to do.
  std::string error;
  uint64_t version = 0;
  bool is_outdated = false;
  std::shared_ptr<const Scene> scene;
  std::atomic<double> progress = 0;
};

struct Workspace::Loaded {
  std::deque<Trace> traces;  // The run, the reference and the noise.
  std::optional<DiffResult> diff;
  std::optional<Scene> before;
  std::optional<Scene> after;
};

Workspace::Workspace(Given given)
    : given_(std::move(given)),
      first_check_(CheckIn(given_.check)),
      rules_(ValueIn(WithThoseOf(first_check_, given_.options), "map")) {}

std::shared_ptr<Workspace::Study> Workspace::StudyFor(const Query& query) {
  std::string reference = query.Has("reference") ? query.Text("reference") : given_.reference;
  const std::string run = query.Has("run") ? query.Text("run") : given_.run;
  if (reference == "-") reference.clear();
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find_if(studies_, [&](const auto& study) {
    return study->reference == reference && study->run == run;
  });
  if (known != studies_.end() && known == studies_.begin()) return *known;
  if (!studies_.empty() && studies_.front()->scene) studies_.front()->scene->held_field().Release();
  if (known != studies_.end()) {
    studies_.splice(studies_.begin(), studies_, known);
    return studies_.front();
  }
  const std::set<std::string> traces = TracesOf(given_);
  for (const std::string& trace : {run, reference}) {
    if (trace.empty() || traces.contains(trace)) continue;
    throw Error(Quoted(trace) +
                " is gone, or is not beside the traces that the viewer was started with. Choose "
                "another above");
  }
  studies_.emplace_front(new Study{.reference = reference, .run = run});
  if (studies_.size() > kMostStudies) studies_.pop_back();
  return studies_.front();
}

Workspace::Given Workspace::InputsOf(const Study& study) const {
  const bool is_given = study.reference == given_.reference && study.run == given_.run;
  return {study.reference, study.run, given_.noise, given_.options, is_given ? given_.check : ""};
}

void Workspace::Compare(Study& study, const Given& inputs, Loaded& loaded) {
  const Trace& run = loaded.traces[0];
  const Trace& reference = loaded.traces[1];
  const Rules::InForce rules = rules_.Current();
  const std::optional<KeptCheck> kept = CheckIn(inputs.check);
  if (kept && first_check_ &&
      (kept->reference != first_check_->reference ||
       kept->options.at("map") != first_check_->options.at("map"))) {
    throw Error(
        "the check has been made again, with another reference or mapping. Start `stagescope view` "
        "again");
  }
  Options given = WithThoseOf(kept, inputs.options);
  if (!rules.is_off) given.erase("map");
  DiffOptions options =
      DiffOptions::Parse(given, rules.text ? ParseMapping(*rules.text, rules_.path()) : Mapping());
  std::vector<std::string> noise = inputs.noise;
  if (kept) {
    kept->Prepare({&reference, &run}, options);
    noise.insert(noise.end(), kept->noise.begin(), kept->noise.end());
  }
  for (const std::string& path : noise)
    options.noise.push_back(&loaded.traces.emplace_back(OpenTrace(path)));
  Progress progress([&](uint64_t done, uint64_t total) {
    study.progress = static_cast<double>(done) / static_cast<double>(std::max(total, done + 1));
  });
  DiffResult& diff = loaded.diff.emplace(Diff(reference, run, options, progress));
  if (kept) kept->Complete(diff);
  loaded.after.emplace(&reference, run, &diff,
                       Scene::Setting{ValueIn(given, "expect"), rules.is_unsaved});
}

void Workspace::Load(Study& study) {
  const auto loaded = std::make_shared<Loaded>();
  // Once the page has something, it keeps that until the next is whole.
  const auto publish = [&](const std::optional<Scene>& scene, const char* activity,
                           const char* error) {
    std::shared_ptr<const Scene> earlier;  // To be freed outside the lock.
    const std::scoped_lock lock(mutex_);
    study.activity = activity;
    if (!study.activity.empty() && study.scene) return;
    earlier =
        std::exchange(study.scene, scene ? std::shared_ptr<const Scene>(loaded, &*scene) : nullptr);
    study.error = error;
    study.is_outdated = false;
    study.version = ++version_;
  };
  try {
    const Given inputs = InputsOf(study);
    const Trace& run = loaded->traces.emplace_back(OpenTrace(study.run));
    const Trace* reference = study.reference.empty()
                                 ? nullptr
                                 : &loaded->traces.emplace_back(OpenTrace(study.reference));
    loaded->before.emplace(reference, run, nullptr,
                           Scene::Setting{ValueIn(inputs.options, "expect")});
    // Two traces of level time are there to be profiled.
    const bool compares =
        reference != nullptr && !(reference->captures().empty() && run.captures().empty());
    publish(loaded->before, compares ? "comparing" : "", "");
    if (!compares) return;
    Compare(study, inputs, *loaded);
    publish(loaded->after, "", "");
  } catch (const std::exception& error) {
    publish(loaded->before, "", error.what());
  }
}

Json Workspace::State(const Query& query) {
  Json json = {{"reference", query.Has("reference") ? query.Text("reference") : given_.reference},
               {"run", query.Has("run") ? query.Text("run") : given_.run},
               {"traces", TracesOf(given_)},
               {"settings", AnswerOrFailure([&] { return rules_.Describe(); })}};
  if (json["reference"] == "-") json["reference"] = "";
  std::shared_ptr<Study> study;
  try {
    study = StudyFor(query);
  } catch (const Error& error) {
    json["error"] = error.what();
    return json;
  }
  const Given inputs = InputsOf(*study);
  FileStamp stamp{std::hash<std::string>()(
      json["settings"].dump(-1, ' ', false, Json::error_handler_t::replace))};
  for (const std::string& path :
       {inputs.reference, inputs.run, inputs.check, ValueIn(inputs.options, "tolerance-json")})
    stamp.Add(path);
  for (const std::string& path : inputs.noise) stamp.Add(path);
  const std::scoped_lock lock(mutex_);
  if (stamp != study->stamp) study->is_outdated = study->scene != nullptr;
  if (stamp != study->stamp && study->activity.empty()) {
    study->stamp = stamp;
    study->activity = "opening";
    study->progress = 0;
    std::thread([this, study] { Load(*study); }).detach();
  }
  if (!study->activity.empty()) {
    json["activity"] = study->activity;
    json["progress"] = study->progress.load();
  }
  if (!study->error.empty()) json["error"] = study->error;
  if (!study->scene) return json;
  json["version"] = study->version;
  json["is_outdated"] = study->is_outdated;
  const Trace* reference = study->scene->reference();
  if (stamp.is_being_written) {
    json["condition"] = "running";
  } else if (!study->is_outdated && (!study->scene->recorded_run().IsWhole() ||
                                     (reference != nullptr && !reference->IsWhole()))) {
    json["condition"] =
        study->scene->recorded_run().IsWhole() ? "the reference is cut short" : "cut short";
  }
  return json;
}

std::shared_ptr<const Scene> Workspace::SceneFor(const Query& query) {
  const std::shared_ptr<Study> study = StudyFor(query);
  const std::scoped_lock lock(mutex_);
  if (!study->scene)
    throw Error(study->error.empty() ? "the traces are still being opened" : study->error);
  return study->scene;
}

}  // namespace stagescope
