#include "analysis/reconcile.hpp"

#include <algorithm>

#include "analysis/axes.hpp"
#include "analysis/flat_files.hpp"
#include "analysis/join.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

SharedTrace Borrowed(const Trace& trace) { return {std::shared_ptr<void>(), &trace}; }

void ForgetHalos(SharedTrace& trace) {
  if (std::ranges::all_of(trace->fields, [](const FieldInfo& field) { return field.halo.empty(); }))
    return;
  const auto whole = std::make_shared<Trace>(*trace);
  for (FieldInfo& field : whole->fields) {
    // A placement counts from the first cell that is not halo.
    if (!field.halo.empty()) field.placement = {};
    field.halo.clear();
  }
  trace = whole;
}

void JoinAll(Reconciled& traces, const DiffOptions& options) {
  if (!options.filter.rank.empty()) {
    throw Error("the two runs are split differently, so their ranks are joined; leave out --rank");
  }
  const Filter filter(options.filter);
  const auto ignores = [&](const std::string& path, const std::string& name) {
    return std::ranges::any_of(options.mapping.fields, [&](const FieldRule& rule) {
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
  join(traces.run);
  std::ranges::for_each(traces.noise, join);
  traces.notes.emplace_back(
      "ranks and blocks were joined into global arrays, without their halos and padding");
}

}  // namespace

Reconciled Reconcile(const Trace& reference, const Trace& run, const DiffOptions& options) {
  Reconciled traces{Borrowed(reference), Borrowed(run), {}, {}};
  for (const Trace* twin : options.noise) traces.noise.push_back(Borrowed(*twin));
  if (AreDecomposedDifferently(reference, run)) JoinAll(traces, options);
  std::ranges::move(MeetFlatFiles(traces.reference, traces.run), std::back_inserter(traces.notes));
  if (auto note = AttributesNote(reference, run)) traces.notes.push_back(std::move(*note));

  if (options.halos) {
    ForgetHalos(traces.reference);
    ForgetHalos(traces.run);
    std::ranges::for_each(traces.noise, ForgetHalos);
  }

  const SharedTrace unmapped = traces.reference;
  const bool maps = NeedsMapping(*unmapped, options.mapping, *traces.run);
  const auto adapt = [&](SharedTrace& trace, bool is_reference) {
    if (maps) {
      trace = std::make_shared<Trace>(
          MapReference(trace, options.mapping, traces.run.get(), is_reference));
    }
    auto aligned = AlignAxes(trace, *traces.run);
    if (!aligned) return;
    trace = std::make_shared<Trace>(std::move(aligned->first));
    if (is_reference) traces.notes.push_back(std::move(aligned->second));
  };
  adapt(traces.reference, true);
  for (SharedTrace& twin : traces.noise) {
    if (!IsTwinOfOnly(*twin, *traces.run, *unmapped)) adapt(twin, false);
  }
  if (maps) {
    traces.notes.push_back(options.mapping.path.empty()
                               ? "names that differ only in letter case were paired"
                               : "the mapping in " + Quoted(options.mapping.path) + " was applied");
  }
  return traces;
}

}  // namespace stagescope
