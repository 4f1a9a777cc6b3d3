#include "diff/noise_runs.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "match/pairing.hpp"

namespace stagescope {

CaptureId PartnerField(const Trace& from, CaptureId capture, const Trace& in, CallId call) {
  const auto is_namesake = [&](const Trace& trace, CaptureId id) {
    return trace.SideOf(id) == from.SideOf(capture) &&
           trace.FieldOf(id).name == from.FieldOf(capture).name;
  };
  auto earlier = std::ranges::count_if(from.CapturesOf(from.CallOf(capture)), [&](CaptureId id) {
    return id < capture && is_namesake(from, id);
  });
  for (const CaptureId id : in.CapturesOf(call)) {
    if (is_namesake(in, id) && earlier-- == 0) return id;
  }
  return kNone;
}

NoiseRuns::NoiseRuns(const Trace& reference, const Trace& run,
                     const std::vector<const Trace*>& noise) {
  for (const Trace* trace : noise) {
    Twin twin{trace};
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
    twins_.push_back(std::move(twin));
  }
}

std::optional<Spread> NoiseRuns::Measure(const FieldPair& pair, const Twin& twin, bool of_run) {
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
  for (const Twin& twin : twins_) {
    auto nearer = Measure(pair, twin, false);
    auto of_run = Measure(pair, twin, true);
    if (!nearer || (of_run && of_run->rms < nearer->rms)) nearer = std::move(of_run);
    if (!nearer) continue;
    spread.max = std::max(spread.max, nearer->max);
    spread.rms = std::max(spread.rms, nearer->rms);
    spread.unequal = std::max(spread.unequal, nearer->unequal);
    spread.weight += nearer->weight;
    spread.twins.push_back(nearer->twins.front());
  }
  if (spread.twins.empty()) return std::nullopt;
  return spread;
}

}  // namespace stagescope
