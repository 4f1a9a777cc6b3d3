// What the report says of the pairing.
#include <algorithm>

#include "models/comparison.hpp"

namespace stagescope::models {

namespace {

// Where noise swamps a layer, the likely cause that the user can mend.
void NoteNarrowedState(const Pass& reference, Trial& trial) {
  const Pass& port = trial.port().pass();
  for (const DepthRow& row : trial.diff.depth) {
    const Standing standing = trial.diff.results[row.result].ruling.standing;
    if (standing <= Standing::kEquivalent) continue;
    const uint32_t layer = port.MakerOf(port.taps()[trial.TapOf(row.result)]);
    for (uint32_t id = 0; id < port.taps().size(); ++id) {
      const Tap& tap = port.taps()[id];
      const uint32_t value = trial.port().uses()[id].value;
      if (tap.layer != layer || tap.role != Role::kState || value == kNone) continue;
      const TypeTraits& own = Traits(tap.field.type);
      const TypeTraits& theirs = Traits(reference.taps()[value].field.type);
      const bool is_magnified =
          standing == Standing::kUnjudged || row.noise > kSubtraction * own.epsilon;
      if (own.epsilon <= theirs.epsilon || !is_magnified) continue;
      trial.diff.notices.push_back(
          {Notice::Kind::kNarrowedState,
           {port.NameOf(id), std::string(own.name), std::string(theirs.name)}});
      return;
    }
  }
}

}  // namespace

void ModelComparison::Annotate(Trial& trial) const {
  trial.MeasureDepth();
  NoteNarrowedState(reference_, trial);
  const Pass& port = trial.port().pass();
  const auto labels = CommonLabels(reference_, port);
  std::array<std::set<std::string>, 2> paired;
  Notice by_values{Notice::Kind::kLayersPairedByValues};
  std::map<uint32_t, std::string> other_names;
  for (uint32_t id = 0; id < port.taps().size(); ++id) {
    const IsolatedPass::Use& use = trial.port().uses()[id];
    const Tap& tap = port.taps()[id];
    if (!use.link || tap.role != Role::kOutput) continue;
    paired[1].insert(port.layers()[tap.layer].path);
    const Tap& partner = reference_.taps()[use.link->reference];
    if (!use.is_judged || labels[0][partner.layer] == labels[1][tap.layer]) continue;
    const Layer& theirs = reference_.layers()[partner.layer];
    other_names[id] = partner.role == Role::kInput ? "the input of " + theirs.path : theirs.path;
    const std::string pair = theirs.label + " = " + port.layers()[tap.layer].label;
    if (partner.role == Role::kOutput && !theirs.label.empty() &&
        !port.layers()[tap.layer].label.empty() && std::ranges::count(by_values.names, pair) == 0) {
      by_values.names.push_back(pair);
    }
  }
  std::set<uint32_t> values;
  for (const IsolatedPass::Use& use : trial.port().uses()) values.insert(use.value);
  for (const Tap& tap : reference_.taps()) {
    if (tap.role == Role::kOutput && values.contains(tap.first))
      paired[0].insert(reference_.layers()[tap.layer].path);
  }
  Notices& notices = trial.diff.notices;
  if (!by_values.names.empty()) notices.push_back(by_values);
  for (const size_t side : {0U, 1U}) {
    const Pass& pass = side == 0 ? reference_ : port;
    Notice lone{Notice::Kind::kLayersWithoutPartner, {side == 0 ? "reference" : "port"}};
    for (const Tap& tap : pass.taps()) {
      const Layer& layer = pass.layers()[tap.layer];
      if (tap.role == Role::kOutput && !layer.label.empty() &&
          paired[side].insert(layer.path).second)
        lone.names.push_back(layer.label);
    }
    lone.count = lone.names.size() - 1;
    if (lone.count > 0) notices.push_back(lone);
  }
  if (!without_effect_.empty()) notices.push_back({Notice::Kind::kWithoutEffect, without_effect_});
  for (Finding& finding : trial.diff.findings) {
    if (const auto name = other_names.find(trial.TapOf(finding.result)); name != other_names.end())
      finding.remarks.push_back({Notice::Kind::kReferencesLayer, {name->second}});
  }
  for (DepthRow& row : trial.diff.depth) {
    const auto error = unisolated_.find(port.taps()[trial.TapOf(row.result)].key);
    if (error != unisolated_.end()) row.accumulated = error->second;
  }
}

}  // namespace stagescope::models
