#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "diff/diff.hpp"
#include "diff/noise_runs.hpp"
#include "nonfinite/origins.hpp"
#include "server/held_field.hpp"
#include "server/query.hpp"
#include "server/timeline.hpp"

namespace stagescope {

// What the page looks at. It does not change, and so serves any number of threads.
class Scene {
 public:
  struct Setting {
    std::string expect;
    bool has_unsaved_rules = false;
    // It is passed on, so it holds nothing but what the comparison says: no file is read for it.
    bool is_report = false;
  };

  // `reference` and `diff` may be null. All three must outlive it.
  Scene(const Trace* reference, const Trace& run, const DiffResult* diff, Setting setting);

  // These two are as they were recorded.
  [[nodiscard]] const Trace* reference() const { return reference_; }
  [[nodiscard]] const Trace& recorded_run() const { return recorded_run_; }
  // As it was compared. Captures are of this one, unless it says otherwise.
  [[nodiscard]] const Trace& run() const { return diff_ != nullptr ? *diff_->run : recorded_run_; }
  [[nodiscard]] const DiffResult* diff() const { return diff_; }
  [[nodiscard]] const Setting& setting() const { return setting_; }
  // kNone for a capture that was not compared.
  [[nodiscard]] uint32_t ResultOf(CaptureId capture) const { return results_[capture]; }
  // The finding that blames a capture, or that began in it; or null.
  [[nodiscard]] const Finding* FindingAt(CaptureId capture) const;
  [[nodiscard]] std::optional<Standing> StandingOf(CaptureId capture) const;
  // The word that colours a capture.
  [[nodiscard]] std::string_view VerdictOf(CaptureId capture) const;
  // By the keys of PlaceOf. Throws Error.
  [[nodiscard]] CaptureId Find(const Query& query) const;

  // Each is made when it is first asked for. They throw Error.
  [[nodiscard]] const LineageGraph& lineage() const;
  [[nodiscard]] const OriginSearch& origins() const;  // In the recorded run.
  // The origin that `nan` has in this field, or null.
  [[nodiscard]] const SpecialOrigin* OriginAt(const Query& query) const;
  [[nodiscard]] const NoiseRuns& noise() const;
  [[nodiscard]] const std::vector<DepthRow>& depth() const;
  [[nodiscard]] const CallTimes& TimesOf(bool of_reference) const;
  [[nodiscard]] const Timeline& TimelineOf(bool of_reference) const;
  [[nodiscard]] HeldField& held_field() const { return held_field_; }

 private:
  template <class Value>
  class Lazy {
   public:
    const Value& Get(const auto& make) const {
      const std::scoped_lock lock(mutex_);
      if (!value_) value_.reset(new Value(make()));
      return *value_;
    }

   private:
    mutable std::mutex mutex_;
    mutable std::unique_ptr<Value> value_;
  };

  [[nodiscard]] const LineageGraph& LineageOf(const Trace& trace) const;

  const Trace* reference_;
  const Trace& recorded_run_;
  const DiffResult* diff_;
  Setting setting_;
  std::vector<uint32_t> results_;
  std::unordered_map<CaptureId, const Finding*> findings_;
  std::array<Lazy<LineageGraph>, 2> lineages_;
  Lazy<OriginSearch> origins_;
  Lazy<NoiseRuns> noise_;
  Lazy<std::vector<DepthRow>> depth_;
  std::array<Lazy<CallTimes>, 2> times_;
  std::array<Lazy<Timeline>, 2> timelines_;
  mutable HeldField held_field_;
};

// What tells a capture from all others, in a way that lasts while a trace grows.
Json PlaceOf(const Trace& trace, CaptureId capture);
Query QueryFor(const Json& place);

}  // namespace stagescope
