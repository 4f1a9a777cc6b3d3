#include "diff/noise_runs.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compare/conventions.hpp"
#include "diff/noise_trace.hpp"
#include "match/pairing.hpp"
#include "verdict/noise_map.hpp"

namespace stagescope {

CaptureId PartnerField(const Trace& from, CaptureId capture, const Trace& in, CallId call) {
  const std::string& name = from.FieldOf(capture).name;
  const auto is_namesake = [&](const Trace& trace, CaptureId id) {
    return trace.SideOf(id) == from.SideOf(capture) && trace.FieldOf(id).name == name;
  };
  auto earlier =
      std::ranges::count_if(from.CapturesLike(from.CallOf(capture), name), [&](CaptureId id) {
        // A live run adds a second capture for each whose axes it permutes.
        return id < capture && is_namesake(from, id) &&
               from.FieldOf(id).terms.permuted == from.FieldOf(capture).terms.permuted;
      });
  for (const CaptureId id : in.CapturesLike(call, name)) {
    if (is_namesake(in, id) && earlier-- == 0) return id;
  }
  return kNone;
}

NoiseRuns::NoiseRuns(const Trace& reference, const Trace& run,
                     const std::vector<const Trace*>& noise) {
  for (const Trace* trace : noise) {
    Other twin{trace};
    if (trace->RecordedWith(kNoiseOption)) {
      const bool of_run = IsNoiseOfPort(*trace);
      twin.partner[of_run] =
          PairCalls(of_run ? run : reference, *trace, Filter()).reference.partner;
      maps_.push_back(std::move(twin));
      continue;
    }
    if (!IsTwinOfOnly(*trace, run, reference)) {
      twin.partner[0] = PairCalls(reference, *trace, Filter()).reference.partner;
    }
    if (!IsTwinOfOnly(*trace, reference, run)) {
      twin.partner[1] = PairCalls(run, *trace, Filter()).reference.partner;
    }
    const auto has_values = [&](CallId call) {
      return call != kNone && std::ranges::any_of(trace->CapturesOf(call), [&](CaptureId id) {
               return trace->captures()[id].has_values;
             });
    };
    if (std::ranges::none_of(twin.partner[0], has_values) &&
        std::ranges::none_of(twin.partner[1], has_values)) {
      throw Error("the noise trace " + Quoted(trace->path) + " has no values in common with " +
                  Quoted(reference.path) +
                  ". Record that program again with --jitter 1 and --level full");
    }
    jittered_.push_back(std::move(twin));
  }
}

std::optional<Noise> NoiseRuns::NoiseOf(const FieldPair& pair, const Precision& precision) const {
  Noise noise;
  for (const auto& [trace, partners] : maps_) {
    const bool of_run = IsNoiseOfPort(*trace);
    const Trace& base = of_run ? *pair.run_trace : *pair.reference_trace;
    const Terms& terms = pair.reference_field().terms;
    const CaptureId own = of_run ? pair.run : pair.reference;
    const CallId call =
        base.CallOf(own) < partners[of_run].size() ? partners[of_run][base.CallOf(own)] : kNone;
    const CaptureId id = call == kNone ? kNone : PartnerField(base, own, *trace, call);
    if (id == kNone) continue;
    ArrayView map = ArrayView::Of(*trace, id);
    if (!of_run && !terms.permuted.empty()) map = map.Permuted(terms.permuted);
    if (map.shape != base.FieldOf(own).shape || map.type != kNoiseType || map.cells() == 0)
      continue;
    if ((map.At(Index(map.shape.size())).Integer() & kMeasuredBit) == 0) continue;
    if (of_run) {
      const std::vector<Slice> window = pair.RunWindow();
      for (size_t axis = 0; axis < window.size(); ++axis)
        map = map.Sliced(axis, window[axis].start, window[axis].count);
      noise.of_port.push_back(std::move(map));
      continue;
    }
    noise.maps.push_back(InRunOrder(pair, map.WithUnitAxes(pair.RunShape())));
    const Options& options = trace->processes.front().origin.options;
    if (options.find(kNoiseOption)->second != kNoiseForAnyPort ||
        !IsFloating(pair.reference_field().type))
      continue;
    const Precision measured = Coarser(PrecisionOf(pair.reference_field().type),
                                       PrecisionNamed(PrecisionToJudgeIn("", {trace})));
    noise.growth = precision.epsilon / measured.epsilon;
  }
  const auto is_of_port = [](const Other& map) { return IsNoiseOfPort(*map.trace); };
  if (std::ranges::all_of(maps_, is_of_port)) noise.maps.swap(noise.of_port);
  return noise.maps.empty() ? std::nullopt : std::optional(std::move(noise));
}

std::optional<Spread> NoiseRuns::Measure(const FieldPair& pair, const Other& twin, bool of_run) {
  const Trace& base = of_run ? *pair.run_trace : *pair.reference_trace;
  const CaptureId own = of_run ? pair.run : pair.reference;
  const std::vector<CallId>& partner = twin.partner[of_run ? 1 : 0];
  const CallId call = partner.empty() ? kNone : partner[base.CallOf(own)];
  const FieldPair twins{&base, twin.trace, own,
                        call == kNone ? kNone : PartnerField(base, own, *twin.trace, call)};
  if (twins.run == kNone || !twins.HasValues() || !twins.ShapesAgree()) return std::nullopt;
  const std::array key = {Hash{reinterpret_cast<uintptr_t>(twin.trace), of_run},
                          twins.reference_summary().hash, twins.run_summary().hash,
                          LayoutHash(twins.run_field())};
  std::optional<ErrorStats>& known = known_.At(HashBytes(key.data(), sizeof key));
  if (Progress unused; !known) known = Compare(twins, std::nullopt, unused).interior;
  const ErrorStats& stats = *known;
  // Noise grows in step with epsilon until it is as large as the field, so a float64 twin can speak
  // for a float32 port.
  double rescaling = 1;
  if (twins.precision().epsilon > 0 && stats.max_abs > 0) {
    rescaling =
        std::max(1.0, std::min(pair.precision().epsilon / twins.precision().epsilon,
                               std::max(stats.reference_scale, stats.run_scale) / stats.max_abs));
  }
  return Spread{stats.max_abs * rescaling,
                stats.Rms() * rescaling,
                stats.unequal,
                stats.scaled_squares,
                {{twins, rescaling}}};
}

std::optional<Spread> NoiseRuns::SpreadOf(const FieldPair& pair) {
  Spread spread;
  for (const Other& twin : jittered_) {
    auto nearer = Measure(pair, twin, false);
    auto of_run = Measure(pair, twin, true);
    if (!nearer || (of_run && of_run->rms < nearer->rms)) nearer = std::move(of_run);
    if (!nearer) continue;
    spread.max = std::max(spread.max, nearer->max);
    spread.rms += nearer->rms;
    spread.unequal = std::max(spread.unequal, nearer->unequal);
    spread.weight += nearer->weight;
    spread.twins.push_back(nearer->twins.front());
  }
  if (spread.twins.empty()) return std::nullopt;
  spread.rms /= static_cast<double>(spread.twins.size());
  return spread;
}

}  // namespace stagescope
