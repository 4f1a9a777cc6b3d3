#include "analysis/map_suggestion.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/agreement.hpp"
#include "base/text.hpp"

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

std::string TomlString(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < 0x20 || c == 0x7F) {
      out += "\\u00" + Printable({&c, 1}).substr(2);
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return Printable(out) + "\"";
}

std::string Literal(std::string_view name) { return TomlString(Escaped(name, "*?{")); }

std::string TomlList(const auto& numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const auto number : numbers) texts.push_back(std::to_string(number));
  return "[" + Join(texts, ", ") + "]";
}

std::vector<Sample> SamplesOf(const Trace& trace) {
  std::vector<Sample> samples;
  std::set<uint32_t> seen;
  for (CallId call = 0; call < trace.calls.size(); ++call) {
    if (!seen.insert(trace.calls[call].stage).second) continue;
    for (const CaptureId id : trace.CapturesOf(call)) {
      if (!trace.captures[id].has_values) continue;
      const Summary summary = SummaryOf(trace, id);
      const ElementType type = trace.FieldOf(id).type;
      samples.push_back({id, summary.Min(type).Real(), summary.Max(type).Real()});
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
        run_samples_(SamplesOf(run)) {}

  std::string Write() {
    std::map<CallId, std::vector<Match>> by_run_call;
    for (const Sample& sample : run_samples_) {
      auto& matches = by_run_call[run_.captures[sample.capture].call];
      for (const Sample& candidate : reference_samples_) {
        if (auto match = TryMatch(candidate, sample)) matches.push_back(std::move(*match));
      }
    }
    for (const auto& [call, matches] : by_run_call) WriteStage(call, matches);
    return "# Suggested by matching values. Check it, then save it as stagescope.toml.\n" +
           (text_.empty() ? "# The names and shapes agree as they are.\n" : text_);
  }

 private:
  [[nodiscard]] CallId CallOf(const Match& match) const {
    return reference_.captures[match.reference].call;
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

  // The unclaimed call of the reference that shares the most fields: outputs count double, since
  // one input often feeds many stages.
  [[nodiscard]] CallId BestCall(const std::string& path, const std::vector<Match>& matches) const {
    std::map<CallId, int> votes;
    for (const Match& match : matches) {
      if (claimed_.contains(CallOf(match))) continue;
      votes[CallOf(match)] += run_.captures[match.run].side == Side::kOutput ? 2 : 1;
    }
    for (const Sample& sample : reference_samples_) {
      const CallId call = reference_.captures[sample.capture].call;
      if (reference_.PathOf(call) == path) return call;
    }
    const auto best =
        std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; });
    return best == votes.end() ? kNone : best->first;
  }

  // The calls before `last` that the run's stage has taken in, judging by where its inputs are
  // read.
  [[nodiscard]] std::vector<CallId> FusedCalls(CallId last,
                                               const std::vector<Match>& matches) const {
    const auto feeds = [&](CallId call, CaptureId run) {
      return std::ranges::any_of(
          matches, [&](const Match& match) { return match.run == run && CallOf(match) == call; });
    };
    std::vector<CallId> calls = {last};
    size_t needed = 1;
    for (CallId call = last; call-- > 0;) {
      if (reference_.calls[call].parent != reference_.calls[last].parent) continue;
      if (claimed_.contains(call) || std::ranges::count(run_.stages, reference_.PathOf(call)) > 0) {
        break;
      }
      calls.push_back(call);
      if (std::ranges::any_of(matches,
                              [&](const Match& match) { return feeds(call, match.run); })) {
        needed = calls.size();
      }
    }
    calls.resize(needed);
    std::ranges::reverse(calls);
    return calls;
  }

  void WriteStage(CallId call, const std::vector<Match>& matches) {
    const std::string& path = run_.PathOf(call);
    const CallId best = BestCall(path, matches);
    if (best == kNone) {
      text_ += "\n# No stage of the reference has the values of " + Quoted(path) + ".\n";
      return;
    }
    const bool renamed = reference_.PathOf(best) != path;
    const std::vector<CallId> calls = renamed ? FusedCalls(best, matches) : std::vector{best};
    claimed_.insert(calls.begin(), calls.end());
    if (renamed) {
      std::vector<std::string> names;
      names.reserve(calls.size());
      for (const CallId member : calls) names.push_back(Literal(reference_.PathOf(member)));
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
    const Match* chosen = nullptr;
    for (const Match& match : matches) {
      if (match.run != capture || std::ranges::count(calls, CallOf(match)) == 0) continue;
      if (chosen == nullptr || reference_.FieldOf(match.reference).name == name) chosen = &match;
    }
    if (chosen == nullptr) {
      text_ += "\n# No field of the reference has the values of " + Quoted(name) + " in " +
               Quoted(path) + ".\n";
      return;
    }
    const std::string& old_name = reference_.FieldOf(chosen->reference).name;
    if ((old_name == name && chosen->reshaping.empty()) || !written.insert(old_name).second) return;
    text_ +=
        "\n[[field]]\nstage = " + Literal(path) + "\n" +
        (old_name == name ? "name = " + Literal(name)
                          : "reference = " + Literal(old_name) + "\nrun = " + TomlString(name)) +
        "\n" + chosen->reshaping;
  }

  const Trace& reference_;
  const Trace& run_;
  std::vector<Sample> reference_samples_;
  std::vector<Sample> run_samples_;
  std::set<CallId> claimed_;
  std::string text_;
};

}  // namespace

std::string SuggestMapping(const Trace& reference, const Trace& run) {
  return Suggester(reference, run).Write();
}

}  // namespace stagescope
