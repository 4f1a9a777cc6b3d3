#include "match/reconcile.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "match/axes.hpp"
#include "match/conformed_run.hpp"
#include "match/flat_files.hpp"
#include "match/join.hpp"
#include "trace/reader.hpp"

namespace stagescope {
namespace {

SharedTrace Borrowed(const Trace& trace) { return {std::shared_ptr<void>(), &trace}; }

void ForgetHalos(SharedTrace& trace) {
  if (std::ranges::all_of(trace->fields(),
                          [](const FieldInfo& field) { return field.halo.empty(); }))
    return;
  const auto whole = std::make_shared<Trace>(*trace);
  for (uint32_t number = 0; number < whole->fields().size(); ++number) {
    FieldInfo& field = whole->EditField(number);
    // A placement counts from the first cell that is not halo.
    if (!field.halo.empty()) field.placement = {};
    field.halo.clear();
  }
  trace = whole;
}

uint64_t Outputs(const Trace& trace) {
  return static_cast<uint64_t>(std::ranges::count(trace.captures(), Side::kOutput, &Capture::side));
}

void JoinAll(Reconciled& traces, const Mapping& mapping, const Filter& filter) {
  if (!filter.text().rank.empty()) {
    throw Error("the two runs are split differently, so their ranks are joined; leave out --rank");
  }
  const auto ignores = [&](const std::string& path, const std::string& name) {
    return std::ranges::any_of(mapping.fields, [&](const FieldRule& rule) {
      return rule.ignore && (GlobMatches(rule.reference, name) || rule.run == name) &&
             rule.CoversStage(path);
    });
  };
  JoinRules rules{
      PlacedNames(*traces.reference), [&](const std::string& path, const std::string& name) {
        return filter.KeepsStage(path) && filter.KeepsField(name) && !ignores(path, name);
      }};
  rules.placed_names.merge(PlacedNames(*traces.run));
  const auto join = [&](SharedTrace& trace) {
    if (trace->structure == Structure::kStages)
      trace = std::make_shared<Trace>(JoinTrace(trace, rules));
  };
  join(traces.reference);
  std::ranges::for_each(traces.noise, join);
  rules.keeps_partial = true;
  join(traces.run);
  traces.notices.push_back({Notice::Kind::kJoined});
}

}  // namespace

bool SameCommand(const Trace& first, const Trace& second) {
  const Process& a = first.processes.front();
  const Process& b = second.processes.front();
  return a.origin.build_id == b.origin.build_id && !CommandOf(a).empty() &&
         CommandOf(a) == CommandOf(b);
}

Reconciled Reconcile(const Trace& reference, const Trace& run,
                     const std::vector<const Trace*>& noise, const Mapping& mapping,
                     const Filter& filter, bool forgets_halos) {
  Reconciled traces{Borrowed(reference), Borrowed(run), {}, {}};
  for (const Trace* twin : noise) traces.noise.push_back(Borrowed(*twin));
  if (AreDecomposedDifferently(reference, run)) JoinAll(traces, mapping, filter);
  const std::array outputs = {Outputs(*traces.reference), Outputs(*traces.run)};
  MeetFlatFiles(traces.reference, traces.run, traces.notices);
  NoteOtherAttributes(reference, run, traces.notices);

  if (forgets_halos) {
    ForgetHalos(traces.reference);
    ForgetHalos(traces.run);
    std::ranges::for_each(traces.noise, ForgetHalos);
  }

  const SharedTrace unmapped = traces.reference;
  const bool maps = NeedsMapping(*unmapped, mapping, *traces.run);
  const auto adapt = [&](SharedTrace& trace, bool is_reference) {
    if (maps) {
      trace = std::make_shared<Trace>(
          MapReference(trace, mapping, traces.run.get(), is_reference && mapping.paired.empty()));
    }
    auto aligned = AlignAxes(trace, *traces.run);
    if (!aligned) return;
    trace = std::make_shared<Trace>(std::move(aligned->first));
    if (is_reference) traces.notices.push_back(std::move(aligned->second));
  };
  adapt(traces.reference, true);
  for (SharedTrace& twin : traces.noise) {
    if (twin->RecordedWith(kNoiseOption) ? !IsNoiseOfPort(*twin)
                                         : !IsTwinOfOnly(*twin, *traces.run, *unmapped))
      adapt(twin, false);
  }
  if (auto conformed = ConformRun(traces.reference, traces.run))
    traces.run = std::make_shared<Trace>(std::move(*conformed));
  if (maps && !mapping.paired.empty()) {
    traces.notices.push_back({Notice::Kind::kPairedByValues, mapping.paired});
  } else if (maps && !mapping.path.empty()) {
    {
      traces.notices.push_back({Notice::Kind::kMapped, {mapping.path}});
    }
  }
  if (maps && mapping.path.empty() && mapping.fields.empty() && mapping.paired.empty())
    traces.notices.push_back({Notice::Kind::kRespelled});
  for (const auto& [before, after] :
       {std::pair{outputs[0], Outputs(*traces.reference)}, {outputs[1], Outputs(*traces.run)}})
    traces.outputs_left_out += before - std::min(before, after);
  return traces;
}

}  // namespace stagescope
