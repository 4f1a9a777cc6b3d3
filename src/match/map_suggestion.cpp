#include "match/map_suggestion.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text.hpp"
#include "base/transformed.hpp"
#include "compare/agreement.hpp"
#include "match/conformed_run.hpp"
#include "match/value_pairing.hpp"

namespace stagescope {
namespace {

// A field of the first call of a stage.
struct Sample {
  CaptureId capture;
  double min;
  double max;
};

struct Match {
  CaptureId reference;
  CaptureId run;
  std::string reshaping;  // A line of TOML, or nothing.
};

std::string Unpatterned(std::string_view name) { return Escaped(name, "*?{"); }

std::string Literal(std::string_view name) { return TomlString(Unpatterned(name)); }

Sample SampleAt(const Trace& trace, CaptureId id) {
  const Summary summary = SummaryOf(trace, id);
  const ElementType type = trace.FieldOf(id).type;
  return {id, summary.Min(type).Real(), summary.Max(type).Real()};
}

std::vector<Sample> SamplesOf(const Trace& trace) {
  std::vector<Sample> samples;
  std::set<uint32_t> seen;
  for (CallId call = 0; call < trace.calls().size(); ++call) {
    if (!seen.insert(trace.calls()[call].stage).second) continue;
    for (const CaptureId id : trace.CapturesOf(call)) {
      if (trace.captures()[id].has_values) samples.push_back(SampleAt(trace, id));
    }
  }
  return samples;
}

class Suggester {
 public:
  Suggester(const Trace& reference, const Trace& run)
      : reference_(reference),
        run_(run),
        reference_samples_(SamplesOf(reference)),
        run_samples_(SamplesOf(run)) {
    for (const Sample& sample : reference_samples_) {
      first_calls_.try_emplace(reference.PathOf(reference.CallOf(sample.capture)),
                               reference.CallOf(sample.capture));
    }
    for (const std::string& path : run.stages()) {
      run_paths_.insert(path);
      for (size_t at = path.find('/'); at != std::string::npos; at = path.find('/', at + 1))
        path_ends_.insert(path.substr(at + 1));
    }
    std::ranges::sort(reference_samples_, {},
                      [&](const Sample& sample) { return KeyOf(reference_, sample); });
  }

  std::string Write() {
    std::map<CallId, std::vector<Match>> by_run_call;
    for (const Sample& sample : run_samples_) {
      auto& matches = by_run_call[run_.CallOf(sample.capture)];
      for (const Sample& candidate : CandidatesFor(sample)) {
        if (auto match = TryMatch(candidate, sample)) matches.push_back(std::move(*match));
      }
    }
    for (const auto& [call, matches] : by_run_call) WriteStage(call, matches);
    return "# Suggested by matching values. Check it, then save it as stagescope.toml.\n" +
           (text_.empty() ? "# The names and shapes agree as they are.\n" : text_);
  }

 private:
  [[nodiscard]] CallId CallOf(const Match& match) const {
    return reference_.CallOf(match.reference);
  }

  // What a match needs. Uniform arrays are all alike, so they also need one name.
  static std::tuple<Side, uint64_t, std::string_view, double, double> KeyOf(const Trace& trace,
                                                                            const Sample& sample) {
    const FieldInfo& field = trace.FieldOf(sample.capture);
    const bool is_uniform = sample.min == sample.max && field.cells() != 1;
    return {trace.SideOf(sample.capture), field.cells(),
            is_uniform ? std::string_view(field.name) : "", sample.max, sample.min};
  }

  // The few whose greatest values are nearest, in order of capture.
  [[nodiscard]] std::vector<Sample> CandidatesFor(const Sample& sample) const {
    constexpr int64_t kEachWay = 32;
    const auto key = [&](const Sample& each) { return KeyOf(reference_, each); };
    const auto place = std::ranges::lower_bound(reference_samples_, KeyOf(run_, sample), {}, key);
    std::vector<Sample> near(place - std::min(kEachWay, place - reference_samples_.begin()),
                             place + std::min(kEachWay, reference_samples_.end() - place));
    std::ranges::sort(near, {}, &Sample::capture);
    return near;
  }

  [[nodiscard]] std::optional<Match> TryMatch(const Sample& a, const Sample& b) const {
    const FieldPair pair{&reference_, &run_, a.capture, b.capture};
    // Generous, since a port's early calls may be off by more than rounding.
    const double noise =
        std::sqrt(pair.precision().epsilon) * std::max(std::abs(a.min), std::abs(a.max));
    const bool is_uniform = a.min == a.max && pair.reference_field().cells() != 1;
    if (pair.reference_capture().side != pair.run_capture().side ||
        pair.reference_field().cells() != pair.run_field().cells() ||
        std::abs(a.min - b.min) > noise || std::abs(a.max - b.max) > noise ||
        (is_uniform && pair.reference_field().name != pair.run_field().name)) {
      return std::nullopt;
    }
    if (pair.ShapesAgree() && AgreeWithin(ArrayPair::Of(pair), noise)) {
      return Match{a.capture, b.capture, ""};
    }
    ArrayPair arrays{ArrayView::Of(reference_, a.capture), ArrayView::Of(run_, b.capture),
                     pair.Format()};
    if (const auto axes = FindPermutation(arrays, noise)) {
      return Match{a.capture, b.capture, "permute = " + TomlList(*axes) + "\n"};
    }
    if (!IsDense(arrays.reference.shape, arrays.reference.strides, Order::kRowMajor)) {
      return std::nullopt;
    }
    arrays.reference.shape = arrays.shape();
    arrays.reference.strides = DenseStrides(arrays.shape(), Order::kRowMajor);
    if (!AgreeWithin(arrays, noise)) return std::nullopt;
    return Match{a.capture, b.capture, "reshape = " + TomlList(arrays.shape()) + "\n"};
  }

  // The path in the reference that a call has if it needs no rule of its own.
  [[nodiscard]] std::string UnmappedPath(CallId call) const {
    const CallId parent = run_.calls()[call].parent;
    const auto partner = partners_.find(parent);
    const std::string& path = run_.PathOf(call);
    if (partner == partners_.end() || !path.starts_with(run_.PathOf(parent))) return path;
    return reference_.PathOf(partner->second) + path.substr(run_.PathOf(parent).size());
  }

  // The unclaimed call of the reference that shares the most outputs, and then the most inputs,
  // since one input often feeds many stages.
  [[nodiscard]] CallId BestCall(const std::string& path, const std::vector<Match>& matches) const {
    if (const auto same = first_calls_.find(path); same != first_calls_.end()) return same->second;
    std::map<CallId, std::pair<int, int>> votes;
    for (const Match& match : matches) {
      if (claimed_.contains(CallOf(match))) continue;
      auto& [outputs, inputs] = votes[CallOf(match)];
      ++(run_.SideOf(match.run) == Side::kOutput ? outputs : inputs);
    }
    const auto best =
        std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; });
    return best == votes.end() ? kNone : best->first;
  }

  // Whether the reference has a stage `before`N`after` for each of several values N that the calls
  // of the run's stage have for `key`.
  [[nodiscard]] bool IsNumberedBy(const std::string& key, uint32_t stage, const std::string& before,
                                  const std::string& after) const {
    std::set<std::string> paths;
    for (CallId call = 0; call < run_.calls().size(); ++call) {
      if (run_.calls()[call].stage != stage) continue;
      const std::vector<MetaItem> meta = run_.InheritedMeta(call);
      const MetaValue* value = FindMeta(meta, key);
      if (value == nullptr) return false;
      const auto [path, is_new] = paths.insert(Join({before, after}, MetaText(*value)));
      if (is_new && std::ranges::count(reference_.stages(), *path) == 0) return false;
    }
    return paths.size() > 1;
  }

  // A path of the reference, with {key} for a part that the run's call has as a meta value.
  [[nodiscard]] std::string PatternOf(const std::string& path, CallId call) const {
    for (const auto& [key, value] : run_.InheritedMeta(call)) {
      const std::string text = MetaText(value);
      if (text.empty() || key.find_first_of("{}*/\\") != std::string::npos) continue;
      for (size_t at = path.find(text); at != std::string::npos; at = path.find(text, at + 1)) {
        const std::string before = path.substr(0, at);
        const std::string after = path.substr(at + text.size());
        if (IsNumberedBy(key, run_.calls()[call].stage, before, after)) {
          return TomlString(Join({Unpatterned(before), Unpatterned(after)}, "{" + key + "}"));
        }
      }
    }
    return Literal(path);
  }

  // For a rule on a field, which must not reach the stages inside this one.
  [[nodiscard]] std::string OnlyStage(const std::string& path) const {
    // A pattern covers the stages inside its own, and those that end as it does.
    const auto has_inner = [start = path + "/"](const std::set<std::string>& paths) {
      const auto next = paths.lower_bound(start);
      return next != paths.end() && next->starts_with(start);
    };
    return Literal(
        (has_inner(run_paths_) || has_inner(path_ends_) || path_ends_.contains(path) ? "/" : "") +
        path);
  }

  // The calls before `last` that the run's stage has taken in, judging by where its inputs are
  // read.
  [[nodiscard]] std::vector<CallId> FusedCalls(CallId last,
                                               const std::vector<Match>& matches) const {
    std::vector<CallId> calls = {last};
    size_t needed = 1;
    for (CallId call = last; call-- > 0;) {
      if (reference_.calls()[call].parent != reference_.calls()[last].parent) continue;
      if (claimed_.contains(call) || run_paths_.contains(reference_.PathOf(call))) {
        break;
      }
      calls.push_back(call);
      const auto is_there = [&](const Match& match) { return CallOf(match) == call; };
      if (std::ranges::any_of(matches, is_there)) needed = calls.size();
    }
    calls.resize(needed);
    std::ranges::reverse(calls);
    return calls;
  }

  void WriteStage(CallId call, const std::vector<Match>& matches) {
    const std::string& path = run_.PathOf(call);
    const CallId best = BestCall(UnmappedPath(call), matches);
    if (best == kNone) {
      text_ += "\n# No stage of the reference has the values of " + Quoted(path) + ".\n";
      return;
    }
    partners_[call] = best;
    const bool renamed = reference_.PathOf(best) != UnmappedPath(call);
    const std::vector<CallId> calls = renamed ? FusedCalls(best, matches) : std::vector{best};
    claimed_.insert(calls.begin(), calls.end());
    if (renamed) {
      const auto names = Transformed(
          calls, [&](CallId member) { return PatternOf(reference_.PathOf(member), call); });
      text_ += "\n[[stage]]\nreference = " +
               (names.size() > 1 ? "[" + Join(names, ", ") + "]" : names[0]) +
               "\nrun = " + Literal(path) + "\n";
    }
    std::set<std::string> written;
    for (const CaptureId capture : run_.CapturesOf(call)) {
      WriteField(path, capture, calls, matches, written);
    }
  }

  void WriteField(const std::string& path, CaptureId capture, const std::vector<CallId>& calls,
                  const std::vector<Match>& matches, std::set<std::string>& written) {
    const std::string& name = run_.FieldOf(capture).name;
    std::optional<Match> chosen;
    const auto consider = [&](const Match& match) {
      if (!chosen || reference_.FieldOf(match.reference).name == name) chosen = match;
    };
    for (const Match& match : std::ranges::equal_range(matches, capture, {}, &Match::run)) {
      if (std::ranges::count(calls, CallOf(match)) > 0) consider(match);
    }
    // So many stages may read one array that this call's was not among the nearest.
    for (size_t i = 0; !chosen && run_.captures()[capture].has_values && i < calls.size(); ++i) {
      for (const CaptureId id : reference_.CapturesLike(calls[i], name)) {
        if (!reference_.captures()[id].has_values) continue;
        if (const auto match = TryMatch(SampleAt(reference_, id), SampleAt(run_, capture)))
          consider(*match);
      }
    }
    if (!chosen) {
      text_ += "\n# No field of the reference has the values of " + Quoted(name) + " in " +
               Quoted(path) + ".\n";
      return;
    }
    const std::string& old_name = reference_.FieldOf(chosen->reference).name;
    if ((old_name == name && chosen->reshaping.empty()) || !written.insert(old_name).second) return;
    text_ +=
        "\n[[field]]\nstage = " + OnlyStage(path) + "\n" +
        (old_name == name ? "name = " + Literal(name)
                          : "reference = " + Literal(old_name) + "\nrun = " + TomlString(name)) +
        "\n" + chosen->reshaping;
  }

  const Trace& reference_;
  const Trace& run_;
  std::vector<Sample> reference_samples_;
  std::vector<Sample> run_samples_;
  std::map<std::string_view, CallId> first_calls_;  // Of the reference, by path.
  std::set<std::string> run_paths_;
  std::set<std::string> path_ends_;  // Those paths without some of their first parts.
  std::set<CallId> claimed_;
  std::map<CallId, CallId> partners_;  // By the run's call.
  std::string text_;
};

}  // namespace

std::string SuggestMapping(const Trace& reference, const Trace& run) {
  if (IsWrapped(reference) && IsWrapped(run)) {
    const std::string mapping = PairByValues(reference, run).mapping;
    return mapping.empty() ? "# The names agree as they are.\n" : mapping;
  }
  return Suggester(reference, run).Write();
}

}  // namespace stagescope
