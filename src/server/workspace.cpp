#include "server/workspace.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <filesystem>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "formats/open.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostStudies = 3;
constexpr size_t kMostNeighbours = 500;

fs::path DirectoryOf(const std::string& trace) {
  std::error_code ignored;
  const fs::path path = fs::exists(trace, ignored) ? trace : trace.substr(0, trace.rfind(':'));
  return path.has_filename() ? path : path.parent_path();
}

// It changes when the trace grows or is replaced.
std::string Stamp(const std::string& trace) {
  std::string stamp;
  std::error_code ignored;
  if (trace.empty()) return stamp;
  if (fs::is_regular_file(DirectoryOf(trace), ignored)) {
    return std::to_string(
        fs::last_write_time(DirectoryOf(trace), ignored).time_since_epoch().count());
  }
  for (const auto& file : fs::directory_iterator(DirectoryOf(trace), ignored)) {
    const fs::path extension = file.path().extension();
    if (extension != ".events" && extension != ".json") continue;
    stamp += file.path().string() + std::to_string(file.file_size(ignored));
  }
  return stamp;
}

void AddNeighbours(const std::string& trace, std::set<std::string>& found) {
  if (trace.empty()) return;
  found.insert(trace);
  const fs::path around = DirectoryOf(trace).parent_path();
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(around.empty() ? "." : around, ignored)) {
    const fs::path path = around / entry.path().filename();
    size_t looked_at = 0;
    for (const auto& file : fs::directory_iterator(entry, ignored)) {
      const std::string name = file.path().filename();
      if (name.ends_with(".events")) found.insert(path);
      if (name.starts_with("MetaData-") && name.ends_with(".json") && path != DirectoryOf(trace)) {
        found.insert(path.string() + ":" + name.substr(9, name.size() - 14));
      }
      if (name.ends_with(".events") || ++looked_at > kMostNeighbours) break;
    }
    if (found.size() > kMostNeighbours) return;
  }
}

std::set<std::string> TracesOf(const Workspace::Given& given) {
  std::set<std::string> traces;
  AddNeighbours(given.reference, traces);
  AddNeighbours(given.run, traces);
  return traces;
}

std::string ContentsOf(const std::string& path) {
  return fs::exists(path) ? File::OpenForReading(path).ReadAll() : "";
}

struct Loaded {
  std::deque<Trace> traces;
  std::optional<DiffResult> diff;
  std::optional<Scene> before;
  std::optional<Scene> after;
};

}  // namespace

// All but `progress` is under the workspace's lock.
struct Workspace::Study {
  std::string reference;
  std::string run;
  std::string stamp;
  std::string status;
  std::string error;
  uint64_t version = 0;
  std::shared_ptr<const Scene> scene;
  std::atomic<double> progress = 0;

  [[nodiscard]] bool is_busy() const { return status == "opening" || status == "comparing"; }
};

Workspace::Workspace(Given given) : given_(std::move(given)) {
  if (!given_.options.mapping.path.empty()) settings_ = ContentsOf(given_.map);
  saved_settings_ = ContentsOf(given_.map);
  StudyFor(Query());
}

std::shared_ptr<Workspace::Study> Workspace::StudyFor(const Query& query) {
  std::string reference =
      query.Text("reference").empty() ? given_.reference : query.Text("reference");
  const std::string run = query.Text("run").empty() ? given_.run : query.Text("run");
  if (reference == "-") reference.clear();
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find_if(studies_, [&](const auto& study) {
    return study->reference == reference && study->run == run;
  });
  if (known != studies_.end()) {
    studies_.splice(studies_.begin(), studies_, known);
  } else {
    const std::set<std::string> traces = TracesOf(given_);
    if (!traces.contains(run) || (!reference.empty() && !traces.contains(reference))) {
      throw Error(
          "the address names a trace that is not beside those that the viewer was started with");
    }
    studies_.emplace_front(new Study{.reference = reference, .run = run});
    if (studies_.size() > kMostStudies) studies_.pop_back();
  }
  return studies_.front();
}

void Workspace::Load(Study& study, const DiffOptions& options) {
  const auto loaded = std::make_shared<Loaded>();
  // Once the page has something, it keeps that until the next is whole.
  const auto publish = [&](const std::optional<Scene>& scene, const char* status,
                           const char* error) {
    const std::scoped_lock lock(mutex_);
    study.status = status;
    if (study.is_busy() && study.scene) return;
    study.scene = scene ? std::shared_ptr<const Scene>(loaded, &*scene) : nullptr;
    study.error = error;
    study.version = ++version_;
  };
  try {
    const Trace& run = loaded->traces.emplace_back(OpenTrace(study.run));
    const Trace* reference = study.reference.empty()
                                 ? nullptr
                                 : &loaded->traces.emplace_back(OpenTrace(study.reference));
    loaded->before.emplace(reference, run, nullptr);
    publish(loaded->before, reference == nullptr ? "done" : "comparing", "");
    if (reference == nullptr) return;
    DiffOptions with_noise = options;
    with_noise.depth = options.depth || run.RecordedWith("isolate");
    for (const std::string& path : given_.noise)
      with_noise.noise.push_back(&loaded->traces.emplace_back(OpenTrace(path)));
    Progress progress([&](uint64_t done, uint64_t total) {
      study.progress = static_cast<double>(done) / static_cast<double>(std::max(total, done + 1));
    });
    const DiffResult& diff = loaded->diff.emplace(Diff(*reference, run, with_noise, progress));
    loaded->after.emplace(reference, *diff.run, &diff);
    publish(loaded->after, "done", "");
  } catch (const std::exception& error) {
    publish(loaded->before, "failed", error.what());
  }
}

Json Workspace::State(const Query& query) {
  const std::shared_ptr<Study> study = StudyFor(query);
  std::string stamp = Stamp(study->reference) + Stamp(study->run);
  const std::set<std::string> traces = TracesOf(given_);
  const std::scoped_lock lock(mutex_);
  stamp += std::to_string(settings_version_);
  if (!study->is_busy() && stamp != study->stamp) {
    study->stamp = stamp;
    study->status = "opening";
    study->progress = 0;
    std::thread([this, study, options = given_.options] { Load(*study, options); }).detach();
  }
  return {
      {"reference", study->reference},
      {"run", study->run},
      {"traces", traces},
      {"status", study->status},
      {"progress", study->progress.load()},
      {"error", study->error},
      {"version", study->scene ? Json(study->version) : Json()},
      {"settings",
       {{"path", given_.map}, {"text", settings_}, {"is_saved", settings_ == saved_settings_}}}};
}

std::shared_ptr<const Scene> Workspace::SceneFor(const Query& query) {
  const std::shared_ptr<Study> study = StudyFor(query);
  const std::scoped_lock lock(mutex_);
  if (!study->scene)
    throw Error(study->error.empty() ? "the traces are still being opened" : study->error);
  return study->scene;
}

void Workspace::SetSettings(const std::string& text, bool saves) {
  Mapping mapping = ParseMapping(text, given_.map);
  const std::scoped_lock lock(mutex_);
  if (saves) {
    if (ContentsOf(given_.map) != saved_settings_) {
      throw Error(
          Quoted(given_.map) +
          " has been changed by something else, and was left as it is. Copy your rules into it");
    }
    ReplaceFile(given_.map, text);
    saved_settings_ = text;
  }
  if (text == settings_) return;
  given_.options.mapping = Trimmed(text).empty() ? Mapping{} : std::move(mapping);
  settings_ = text;
  ++settings_version_;
}

}  // namespace stagescope
