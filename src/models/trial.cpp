#include "models/trial.hpp"

#include <algorithm>

#include "diff/depth.hpp"
#include "diff/diff.hpp"
#include "diff/judge.hpp"
#include "trace/copy.hpp"
#include "trace/directory.hpp"

namespace stagescope::models {
namespace {

Options NoiseOptions(const std::string& precision) {
  Options options = {{std::string(kNoiseOption), std::string(kNoiseInPortsTypes)}};
  if (!precision.empty()) options["precision"] = precision;
  return options;
}

std::string_view NameOf(const Layer& layer) {
  return std::string_view(layer.path).substr(layer.path.rfind('/') + 1);
}

// Where the reference has the layer whose output pairs with its tap. An inner layer may have handed
// that on, so one of the same name comes first.
const Site& SiteOfPartner(const Layer& own, const Pass& reference, uint32_t tap) {
  const std::vector<Layer>& layers = reference.layers();
  for (uint32_t at = reference.taps()[tap].layer; at != kNone; at = layers[at].parent) {
    if (NameOf(layers[at]) == NameOf(own)) return layers[at].site;
  }
  return layers[reference.taps()[tap].layer].site;
}

Witnesses WitnessesOfPasses(const DiffResult& diff) {
  Witnesses witnesses;
  for (uint32_t id = 0; id < diff.results.size(); ++id) {
    const FieldResult& field = diff.results[id];
    if (field.ruling.standing != Standing::kEquivalent) continue;
    const Witness witness = WitnessOf(diff, id, {});
    witnesses[witness.key] = witness;
  }
  return witnesses;
}

}  // namespace

Trial::Trial(const Pass& reference, const Pass* untouched, std::shared_ptr<const IsolatedPass> port,
             const TwinNoise& noise, DiffOptions options, const Trial* earlier)
    : reference_(reference),
      untouched_(untouched),
      port_(std::move(port)),
      ours_(Options{{"isolate", "1"}}),
      noise_(NoiseOptions(options.precision)) {
  AddCalls();
  for (uint32_t id = 0; id < port_->uses().size(); ++id) AddTap(id, noise);
  AddLoneResults();
  if (!noise.codes.empty()) options.noise = {&noise_.trace()};
  if (earlier != nullptr) ours_.SetWitnesses(WitnessesOfPasses(earlier->diff));
  Progress unused;
  diff = Diff(theirs_.trace(), ours_.trace(), options, unused);
  for (Finding& finding : diff.findings) {
    for (Cause& cause : finding.causes) cause.rules.clear();  // No mapping applies here.
    const Tap& tap = port_->pass().taps()[TapOf(finding.result)];
    if (tap.role == Role::kInput && tap.is_replaceable &&
        diff.run->SideOf(diff.results[finding.result].run) == Side::kOutput) {
      finding.remarks.push_back({Notice::Kind::kMadeBetweenLayers,
                                 {std::string(NameOf(port_->pass().layers()[tap.layer]))}});
    }
  }
}

// Only those that hold something judged, and the calls around them.
void Trial::AddCalls() {
  const Pass& pass = port_->pass();
  const std::vector<Layer>& layers = pass.layers();
  std::vector<std::pair<uint64_t, uint64_t>> spans(layers.size(), {kNone, 0});
  spans.front() = {0, pass.taps().size()};
  std::vector<Site> their_sites(layers.size());
  for (uint64_t id = 0; id < pass.taps().size(); ++id) {
    const Tap& tap = pass.taps()[id];
    const IsolatedPass::Use& use = port_->uses()[id];
    if (use.link && tap.role != Role::kInput &&
        reference_.taps()[use.link->reference].role == tap.role)
      their_sites[tap.layer] = SiteOfPartner(layers[tap.layer], reference_, use.link->reference);
    if (!use.is_judged) continue;
    for (uint32_t layer = tap.layer; layer != kNone; layer = layers[layer].parent)
      spans[layer] = {std::min(spans[layer].first, id), std::max(spans[layer].second, id)};
  }
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    calls_.push_back(kNone);
    if (spans[layer].first == kNone) continue;
    const CallId parent = layers[layer].parent == kNone ? kNone : calls_[layers[layer].parent];
    for (ViewTrace* trace : {&theirs_, &ours_, &noise_}) {
      const Site& site = trace == &ours_ ? layers[layer].site : their_sites[layer];
      calls_.back() =
          trace->AddCall(layers[layer], site, parent, spans[layer].first, spans[layer].second);
    }
  }
}

void Trial::AddTap(uint32_t id, const TwinNoise& noise) {
  const Pass& pass = port_->pass();
  const Tap& tap = pass.taps()[id];
  const auto& [link, value, is_judged, is_replaced] = port_->uses()[id];
  if (!link || calls_[tap.layer] == kNone) return;
  const Tap* partner = &reference_.taps()[link->reference];
  if (const Tap* own = untouched_ == nullptr ? nullptr : untouched_->Find(partner->key);
      own != nullptr && own->role == Role::kResult && own->field.shape == partner->field.shape) {
    partner = own;
  }
  const ArrayView values = link->fit ? link->fit->Of(partner->values) : partner->values;
  const bool is_whole = !link->fit || (!link->fit->window && link->fit->axes.empty());
  const Summary summary = is_whole ? partner->summary : SummaryOf(values, partner->field);
  FieldInfo expected{.name = tap.field.name, .fill = partner->field.fill};
  if (is_judged) {
    Capture capture{.call = calls_[tap.layer], .replaced = is_replaced};
    FieldInfo field = tap.field;
    if (tap.role == Role::kInput && is_replaced) {
      capture.call = calls_[pass.MakerOf(tap)];
      field.name = std::string(NameOf(pass.layers()[tap.layer])) + "." + field.name;
    } else if (tap.role == Role::kInput) {
      capture.side = Side::kInput;
    }
    field.computed_in = noise.types.at(value);
    if (field.precision().epsilon == Traits(field.type).epsilon) field.computed_in.reset();
    ours_.AddCapture(capture, field, tap.values, id, &tap.summary);
    taps_.push_back(id);
    capture.replaced = false;
    theirs_.AddCapture(capture, {.name = field.name, .fill = expected.fill}, values, id, &summary);
    if (const auto codes = noise.codes.find(value); codes != noise.codes.end() && link->fit) {
      const auto own = noise.of_port.find(id);
      const ArrayView fitted = link->fit->Of(codes->second);
      const Summary none;
      noise_.AddCapture(capture, {.name = field.name},
                        own == noise.of_port.end() ? fitted : LargerCodes(fitted, own->second), id,
                        &none);
    }
  }
  // What the layer was really given; and what it updates, for the size of the increment.
  const bool is_updated =
      tap.role == Role::kState &&
      pass.Find(KeyOf(pass.layers()[tap.layer], Role::kOutput, tap.field.name) + "0") != nullptr;
  if (is_updated || (tap.role == Role::kInput && (is_replaced || !is_judged))) {
    for (ViewTrace* trace : {&theirs_, &ours_}) {
      trace->AddCapture({.call = calls_[tap.layer], .side = Side::kInput}, expected, values, id,
                        &summary);
    }
    taps_.push_back(id);
  }
}

void Trial::AddLoneResults() {
  const Pass& pass = port_->pass();
  std::set<uint32_t> paired;
  for (uint32_t id = 0; id < pass.taps().size(); ++id) {
    const Tap& tap = pass.taps()[id];
    const std::optional<Link>& link = port_->uses()[id].link;
    if (tap.role != Role::kResult) continue;
    if (link) paired.insert(link->reference);
    if (link) continue;
    ours_.AddCapture({}, tap.field, tap.values, pass.taps().size(), &tap.summary);
    taps_.push_back(id);
  }
  for (uint32_t id = 0; id < reference_.taps().size(); ++id) {
    const Tap& tap = reference_.taps()[id];
    if (tap.role == Role::kResult && !paired.contains(id))
      theirs_.AddCapture({}, tap.field, tap.values, pass.taps().size(), &tap.summary);
  }
}

void Trial::MeasureDepth() {
  diff.options.depth = true;
  diff.depth = stagescope::MeasureDepth(diff);
}

void Trial::Save(const std::string& directory) const {
  const std::string reference = directory + "/reference.trace";
  WriteTraceCopy(theirs_.trace(), reference);
  if (!noise_.trace().captures().empty())
    WriteTraceCopy(noise_.trace(), NoiseDirectoryOf(reference), {{"compress", "1"}});
  WriteTraceCopy(ours_.trace(), directory + "/port.trace");
}

}  // namespace stagescope::models
