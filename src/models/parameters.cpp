#include "models/parameters.hpp"

#include "base/error.hpp"
#include "diff/diff.hpp"

namespace stagescope::models {
namespace {

using Parameters = std::map<std::string, const Tap*>;

Parameters ParametersOf(const Pass& pass, const Layer& layer) {
  Parameters found;
  for (const Tap& tap : pass.taps()) {
    const Layer& own = pass.layers()[tap.layer];
    if (own.path == layer.path && own.number == layer.number) found[tap.field.name] = &tap;
  }
  return found;
}

void CompareParameters(const std::array<Parameters, 2>& sides, Notices& remarks) {
  std::array<ViewTrace, 2> traces;
  Notices lone;
  for (const size_t side : {0U, 1U}) {
    traces[side].AddCall({.path = "parameters"}, {}, kNone, 0, 0);
    for (const auto& [name, tap] : sides[side]) {
      if (sides[1 - side].contains(name)) {
        traces[side].AddCapture({}, tap->field, tap->values, 0, &tap->summary);
      } else {
        lone.push_back({Notice::Kind::kLoneParameter, {side == 0 ? "reference" : "port", name}});
      }
    }
  }
  // Another framework has other names.
  const auto lacks_one = [&](const char* side) {
    return std::ranges::any_of(lone, [&](const Notice& notice) { return notice.names[0] == side; });
  };
  if (traces[0].trace().captures().empty() || (lacks_one("port") && lacks_one("reference"))) return;
  remarks.insert(remarks.end(), lone.begin(), lone.end());
  Progress unused;
  const DiffResult diff = Diff(traces[0].trace(), traces[1].trace(), {}, unused);
  for (const Finding& finding : diff.findings) {
    const bool has_cause = !finding.causes.empty() && !finding.causes.front().sentence.empty();
    remarks.push_back({Notice::Kind::kOtherParameter,
                       {diff.PairOf(finding.result).run_field().name,
                        has_cause ? ": " + finding.causes.front().sentence : ""}});
  }
}

}  // namespace

void ExplainByParameters(const std::array<Model, 2>& models, const Pass& reference, Trial& trial) {
  constexpr size_t kMostExplained = 5;
  const Pass& port = trial.port().pass();
  std::vector<std::pair<Finding*, std::array<const Layer*, 2>>> explained;
  std::array<std::set<std::string>, 2> starts;
  for (Finding& finding : trial.diff.findings) {
    const uint32_t id = trial.TapOf(finding.result);
    const Tap& tap = port.taps()[id];
    const Tap& partner = reference.taps()[trial.port().uses()[id].link->reference];
    if (tap.role != Role::kOutput || explained.size() == kMostExplained) continue;
    const std::array layers = {&reference.layers()[partner.layer], &port.layers()[tap.layer]};
    explained.emplace_back(&finding, layers);
    for (const size_t side : {0U, 1U}) {
      for (const Role role : {Role::kState, Role::kParameter}) {
        std::string start = KeyOf(*layers[side], role, "");
        start.pop_back();
        starts[side].insert(start);
      }
    }
  }
  if (explained.empty()) return;
  ArrayPool pool;
  std::array<Pass, 2> passes = {Pass(&pool), Pass(&pool)};
  for (const size_t side : {1U, 0U}) {
    passes[side].WantOnly([&, side](const std::string& key) {
      return std::ranges::any_of(starts[side],
                                 [&](const auto& own) { return key.starts_with(own); });
    });
    models[side](passes[side]);
    if (passes[side].taps().empty()) return;
  }
  for (const auto& [finding, layers] : explained) {
    try {
      CompareParameters({ParametersOf(passes[0], *layers[0]), ParametersOf(passes[1], *layers[1])},
                        finding->remarks);
    } catch (const Error&) {
      continue;  // They have no finite value.
    }
  }
}

}  // namespace stagescope::models
