#include "models/comparison.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "models/parameters.hpp"

namespace stagescope::models {
namespace {

// Each costs four passes, and one for each kind of layer that has a finding.
constexpr int kMostRounds = 8;
constexpr size_t kMostKindsTested = 8;
// The arrays after a replaced one in which its effect is sought.
constexpr size_t kWitnesses = 4;
// Other roundings of the same values leave a mean error within this factor.
constexpr double kMoreThanChance = 1 + kRival;

std::string NameOf(const Pass& pass, const Tap& tap) {
  return pass.layers()[tap.layer].path + " " + tap.field.name;
}

// Layers that differ only in their numbers share their code, and so their faults.
std::string KindOf(const Pass& pass, const Tap& tap) {
  std::string kind = NameOf(pass, tap);
  std::erase_if(kind, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return kind;
}

std::vector<uint32_t> FaultyTaps(const Trial& trial) {
  std::vector<uint32_t> taps;
  for (const Finding& finding : trial.diff.findings) taps.push_back(trial.TapOf(finding.result));
  return taps;
}

bool HaveSameResults(const Pass& watched, const Pass& untouched) {
  return std::ranges::all_of(untouched.taps(), [&](const Tap& tap) {
    const Tap* other = watched.Find(tap.key);
    return other != nullptr && other->summary.hash == tap.summary.hash;
  });
}

bool IsMarginal(const DiffResult& diff) {
  return !diff.findings.empty() && std::ranges::all_of(diff.findings, [&](const Finding& finding) {
    const FieldResult& field = diff.results[finding.result];
    return field.has_noise && field.error < kSubtraction * field.ruling.limit;
  });
}

}  // namespace

ModelComparison::ModelComparison(Model reference, Model port, DiffOptions options)
    : models_{std::move(reference), std::move(port)},
      options_(std::move(options)),
      reference_(&pool_),
      untouched_reference_(&pool_, {}, 0),
      linker_(reference_, Filter({.stage = std::exchange(options_.filter.stage, {})})) {
  options_.depth = true;
  Pass watched(&pool_);
  models_[0](reference_);
  models_[1](watched);
  coarsest_ = std::ranges::max({CoarsestTypeOf(reference_), CoarsestTypeOf(watched)}, {},
                               [](ElementType type) { return Traits(type).epsilon; });
  linker_.Start(watched);
  MeasureUnisolated(watched);
  watched.ReleaseValues();
  for (int round = 1;; ++round) {
    trial_.reset();
    trial_ = Judge(Pass::kEveryLayer, nullptr);
    if (trial_->diff.findings.empty() || round == kMostRounds) break;
    if (!DropLinksThatDoNotHelp() && !ExtendLinks()) break;
  }
  Annotate(*trial_);
  ExplainByParameters(models_, reference_, *trial_);
  JudgeUntouched(watched);
  for (const Pass* pass : {&reference_, &watched}) {
    for (const std::string& remark : pass->remarks())
      trial_->diff.notices.push_back({Notice::Kind::kRecorded, {remark}});
  }
}

std::unique_ptr<Trial> ModelComparison::Judge(uint32_t depth, const Pass* untouched) {
  const auto port =
      std::make_shared<const IsolatedPass>(models_[1], reference_, linker_.links(), pool_, depth);
  const bool is_whole = depth == Pass::kEveryLayer;
  TwinNoise noise = TypesOf(reference_, *port, is_whole ? ElementType::kFloat64 : coarsest_);
  // The errors of many layers move all the cells together, so one pair is a poor sample of them.
  const uint64_t most_pairs = is_whole ? 2 : 3;
  for (uint64_t pairs = 1;; ++pairs) {
    if (!options_.tolerance)
      AddTwins(models_[0], reference_, *port, PrecisionNamed(options_.precision), pairs, noise);
    auto trial = std::make_unique<Trial>(reference_, untouched, port, noise, options_);
    if (pairs == most_pairs || !IsMarginal(trial->diff)) return trial;
  }
}

void ModelComparison::MeasureUnisolated(const Pass& port) {
  const std::vector<Tap>& taps = port.taps();
  std::vector<double> errors(taps.size(), -1);
  ParallelFor(taps.size(), [&](size_t id) {
    const auto link = linker_.links().find(taps[id].key);
    if (taps[id].first != id || link == linker_.links().end() || !link->second.fit) return;
    const Tap& partner = reference_.taps()[link->second.reference];
    const bool is_equal = partner.summary.hash == taps[id].summary.hash;
    errors[id] = is_equal ? 0 : ErrorOf(taps[id], partner, *link->second.fit);
  });
  for (size_t id = 0; id < taps.size(); ++id) {
    if (errors[id] >= 0) unisolated_[taps[id].key] = errors[id];
  }
}

// Two arrays that differ may never have meant the same. If they do, what follows is better with the
// reference's; and a name is believed unless it is worse.
bool ModelComparison::DropLinksThatDoNotHelp() {
  const IsolatedPass& with = trial_->port();
  const std::vector<Tap>& taps = with.pass().taps();
  const std::vector<uint32_t> faulty = FaultyTaps(*trial_);
  std::vector<std::pair<std::string, std::vector<uint32_t>>> kinds;
  for (const uint32_t id : faulty) {
    if (taps[id].role == Role::kResult || !with.uses()[id].is_replaced) continue;
    const std::string kind = KindOf(with.pass(), taps[id]);
    auto known = std::ranges::find(kinds, kind, [](const auto& entry) { return entry.first; });
    if (known == kinds.end()) known = kinds.insert(known, {kind, {}});
    known->second.push_back(id);
  }
  std::erase_if(kinds, [&](const auto& kind) {
    return std::ranges::all_of(kind.second, [&](uint32_t id) { return tested_.contains(taps[id].key); });
  });
  kinds.resize(std::min(kinds.size(), kMostKindsTested));
  for (const auto& [kind, members] : kinds) {
    Linker fewer = linker_;
    for (const uint32_t id : members) fewer.Refuse(with.pass(), taps[id]);
    const IsolatedPass without(models_[1], reference_, fewer.links(), pool_, Pass::kEveryLayer);
    bool has_dropped = false;
    for (const uint32_t id : members) {
      std::optional<bool> helps;
      bool harms = false;
      for (uint32_t next = id + 1, seen = 0; next < taps.size() && seen < kWitnesses; ++next) {
        const std::optional<Link>& link = with.uses()[next].link;
        const Tap* other = without.pass().Find(taps[next].key);
        if (!link || !link->fit || other == nullptr || !fewer.links().contains(other->key) ||
            other->summary.hash == taps[next].summary.hash) {
          continue;
        }
        ++seen;
        const Tap& partner = reference_.taps()[link->reference];
        const double before = ErrorOf(taps[next], partner, *link->fit);
        const double after =
            other->field.shape == link->fit->shape ? ErrorOf(*other, partner, *link->fit) : HUGE_VAL;
        if (!helps) helps = after > kMoreThanChance * before;
        harms = harms || (std::ranges::count(faulty, next) > 0 && before > kSubtraction * after);
      }
      const bool is_named = with.uses()[id].link->is_named;
      if (!harms && (helps.value_or(false) || (is_named && taps[id].role == Role::kOutput))) {
        tested_.insert(taps[id].key);
        continue;
      }
      if (is_named) without_effect_.push_back(NameOf(with.pass(), taps[id]));
      linker_.Refuse(with.pass(), taps[id]);
      has_dropped = true;
    }
    // What came after it may only have been its victim.
    if (has_dropped) return true;
  }
  return false;
}

bool ModelComparison::ExtendLinks() {
  return linker_.Extend(trial_->port().pass(), FaultyTaps(*trial_));
}

void ModelComparison::JudgeUntouched(const Pass& watched) {
  Pass untouched(&pool_, {}, 0);
  models_[0](untouched_reference_);
  models_[1](untouched);
  const bool is_unchanged =
      HaveSameResults(watched, untouched) && HaveSameResults(reference_, untouched_reference_);
  if (trial_->diff.findings.empty() && !is_unchanged) {
    std::unique_ptr<Trial> whole = Judge(0, &untouched_reference_);
    const DiffResult& diff = whole->diff;
    if (diff.passes()) {
      double hidden = 0;
      for (const FieldResult& field : diff.results) {
        if (field.ruling.scale > 0) hidden = std::max(hidden, field.ruling.limit / field.ruling.scale);
      }
      trial_->diff.verdict = std::max(trial_->diff.verdict, diff.verdict);
      trial_->diff.notices.push_back({.kind = Notice::Kind::kUntouchedAgrees, .share = hidden});
    } else if (!diff.findings.empty() || trial_->diff.passes()) {
      trial_ = std::move(whole);
      for (uint32_t depth = 1; !trial_->diff.findings.empty(); ++depth) {
        std::unique_ptr<Trial> finer = Judge(depth, nullptr);
        if (finer->diff.findings.empty() ||
            finer->port().pass().layers().size() == trial_->port().pass().layers().size()) {
          break;
        }
        trial_ = std::move(finer);
      }
      if (!trial_->diff.findings.empty())
        trial_->diff.findings.front().remarks.push_back({Notice::Kind::kOnlyUntouched});
    }
  }
  AddLogits(untouched_reference_, untouched);
}

// Of what the two models really return, since the isolated port has the reference's.
void ModelComparison::AddLogits(const Pass& reference, const Pass& port) {
  trial_->diff.logits.clear();
  const auto results = std::ranges::count(port.taps(), Role::kResult, &Tap::role);
  for (const Tap& tap : port.taps()) {
    const auto link = linker_.links().find(tap.key);
    if (tap.role != Role::kResult || link == linker_.links().end()) continue;
    const Tap& watched = reference_.taps()[link->second.reference];
    const Tap* partner = reference.Find(watched.key);
    const std::optional<Fit>& fit = link->second.fit;
    if (partner == nullptr || !fit || partner->field.shape != watched.field.shape) continue;
    const std::string& name = (IsNamedAsLogits(tap.field.name) ? tap : watched).field.name;
    if (!IsNamedAsLogits(name) && results > 1) continue;
    if (const auto agreement = CompareLogits(fit->Of(partner->values), tap.values))
      trial_->diff.logits.push_back({name, *agreement});
  }
}

void ModelComparison::Annotate(Trial& trial) const {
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
    if (partner.role == Role::kOutput && std::ranges::count(by_values.names, pair) == 0)
      by_values.names.push_back(pair);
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
      if (tap.role == Role::kOutput && !layer.label.empty() && paired[side].insert(layer.path).second)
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
