#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "diff/diff.hpp"
#include "lineage/lineage_graph.hpp"
#include "profile/call_times.hpp"
#include "report/json.hpp"

namespace stagescope {

// The parameters of a request.
class Query {
 public:
  using Items = std::map<std::string, std::string, std::less<>>;

  explicit Query(Items items = {}) : items_(std::move(items)) {}

  [[nodiscard]] std::string Text(std::string_view key) const;
  // These throw Error. A list is separated by commas, and an entry may be blank.
  [[nodiscard]] std::optional<int64_t> Integer(std::string_view key) const;
  [[nodiscard]] std::vector<std::optional<int64_t>> Integers(std::string_view key) const;

 private:
  Items items_;
};

// What the page looks at. It does not change, and so serves any number of threads.
class Scene {
 public:
  // `reference` and `diff` may be null. All three must outlive it.
  Scene(const Trace* reference, const Trace& run, const DiffResult* diff);

  [[nodiscard]] const Trace* reference() const { return reference_; }
  [[nodiscard]] const Trace& run() const { return run_; }
  // With all its ranks and blocks, where the comparison has joined them.
  [[nodiscard]] const Trace& recorded_run() const;
  [[nodiscard]] const DiffResult* diff() const { return diff_; }
  // kNone for a capture that was not compared.
  [[nodiscard]] uint32_t ResultOf(CaptureId capture) const { return results_[capture]; }
  // The word that colours a capture.
  [[nodiscard]] std::string_view VerdictOf(CaptureId capture) const;
  // By the keys of PlaceJson. Throws Error.
  [[nodiscard]] CaptureId Find(const Query& query) const;

  // Each is made when it is first asked for. They throw Error.
  [[nodiscard]] const LineageGraph& lineage() const;
  [[nodiscard]] const CallTimes& TimesOf(const Trace& trace) const;

 private:
  const Trace* reference_;
  const Trace& run_;
  const DiffResult* diff_;
  std::vector<uint32_t> results_;
  mutable std::mutex mutex_;
  mutable std::optional<LineageGraph> lineage_;
  mutable std::map<const Trace*, CallTimes> times_;
};

// The answers to the page's requests. They are no public interface, and throw Error.
Json SummaryAnswer(const Scene& scene, const Query& query);
Json GridAnswer(const Scene& scene, const Query& query);
Json GrowthAnswer(const Scene& scene, const Query& query);
Json FieldAnswer(const Scene& scene, const Query& query);
Json SliceAnswer(const Scene& scene, const Query& query);
Json CellAnswer(const Scene& scene, const Query& query);
Json CellsAnswer(const Scene& scene, const Query& query);
Json LineageAnswer(const Scene& scene, const Query& query);
Json OriginsAnswer(const Scene& scene, const Query& query);
Json ProfileAnswer(const Scene& scene, const Query& query);
Json TimelineAnswer(const Scene& scene, const Query& query);
Json Answer(const Scene& scene, std::string_view route, const Query& query);
// What `answer` returns, or else what it throws, as the page expects it.
Json AnswerOrFailure(const std::function<Json()>& answer);

}  // namespace stagescope
