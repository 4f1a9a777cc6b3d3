#include "models/comparison.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "kernels/measure.hpp"
#include "models/idle_rows.hpp"
#include "models/parameters.hpp"

namespace stagescope::models {
namespace {

// Each costs four passes, and one for each kind of layer that has a finding.
constexpr int kMostExtensions = 6;
constexpr size_t kMostKindsTested = 8;
// Further pairs of twins, for a finding that may be noise.
constexpr uint64_t kMostOpinions = 3;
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

// Two twins can agree by chance in a few cells; or in all, if the errors of many layers move them
// together.
std::set<uint32_t> MarginalTaps(const Trial& trial) {
  std::set<uint32_t> taps;
  for (const Finding& finding : trial.diff.findings) {
    const FieldResult& field = trial.diff.results[finding.result];
    const auto cells = static_cast<double>(trial.diff.PairOf(finding.result).run_field().cells());
    const Reason reason = field.ruling.reason;
    const bool is_rare = (reason == Reason::kBeyondNoise || reason == Reason::kIntegers) &&
                         static_cast<double>(finding.cells.count) < kRival * cells;
    const bool is_narrow =
        field.error < kSubtraction * field.ruling.limit || reason == Reason::kIntegers;
    if (field.has_noise && is_narrow &&
        (is_rare || cells < kEnoughCells || trial.port().pass().depth() != Pass::kEveryLayer)) {
      taps.insert(trial.TapOf(finding.result));
    }
  }
  return taps;
}

}  // namespace

ModelComparison::ModelComparison(Model reference, Model port, DiffOptions options)
    : models_{std::move(reference), std::move(port)},
      options_(std::move(options)),
      reference_(&pool_),
      untouched_reference_(&pool_, {}, 0),
      linker_(reference_, Filter({.stage = std::exchange(options_.filter.stage, {})})) {
  Pass watched(&pool_);
  models_[0](reference_);
  models_[1](watched);
  coarsest_ = std::ranges::max({CoarsestTypeOf(reference_), CoarsestTypeOf(watched)}, {},
                               [](ElementType type) { return Traits(type).epsilon; });
  linker_.Start(watched);
  MeasureUnisolated(watched);
  watched.ReleaseValues();
  for (int extensions = 0;;) {
    trial_.reset();
    trial_ = Judge(Pass::kEveryLayer, nullptr);
    if (trial_->diff.findings.empty()) break;
    if (DropLinksThatSpoil() || DropLinksThatDoNotHelp()) continue;
    if (++extensions > kMostExtensions ||
        !linker_.Extend(trial_->port().pass(), FaultyTaps(*trial_)))
      break;
  }
  if (!trial_->diff.findings.empty())
    idle_ = FindIdleRows(models_[1], reference_, watched, *trial_);
  if (!idle_.empty()) {
    Notice notice{Notice::Kind::kIdleRows};
    for (const uint32_t id : FaultyTaps(*trial_))
      notice.names.push_back(NameOf(trial_->port().pass(), trial_->port().pass().taps()[id]));
    trial_.reset();
    trial_ = Judge(Pass::kEveryLayer, nullptr);
    trial_->diff.notices.push_back(notice);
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
  const auto port = std::make_shared<const IsolatedPass>(models_[1], reference_, linker_.links(),
                                                         pool_, depth, idle_);
  const bool is_whole = depth == Pass::kEveryLayer;
  TwinNoise noise = TypesOf(reference_, *port, is_whole ? ElementType::kFloat64 : coarsest_);
  const Precision declared = PrecisionNamed(options_.precision);
  if (!options_.tolerance) AddTwins(models_[0], reference_, *port, declared, 0, noise);
  auto trial = std::make_unique<Trial>(reference_, untouched, port, noise, options_, nullptr);
  for (uint64_t seed = 1; seed <= kMostOpinions; ++seed) {
    const std::set<uint32_t> marginal = MarginalTaps(*trial);
    if (marginal.empty()) break;
    // An untouched layer cannot be nudged inside.
    if (is_whole) AddPortTwins(models_[1], reference_, *port, marginal, declared, seed, noise);
    if (!is_whole) AddTwins(models_[0], reference_, *port, declared, seed, noise);
    trial = std::make_unique<Trial>(reference_, untouched, port, noise, options_, trial.get());
  }
  return trial;
}

void ModelComparison::MeasureUnisolated(const Pass& port) {
  const std::vector<Tap>& taps = port.taps();
  constexpr double kAsFirst = -1;
  std::vector<double> errors(taps.size(), NAN);
  ParallelFor(taps.size(), [&](size_t id) {
    const auto link = linker_.links().find(taps[id].key);
    if (link == linker_.links().end() || !link->second.fit) return;
    const Tap& partner = reference_.taps()[link->second.reference];
    const auto source = linker_.links().find(taps[taps[id].first].key);
    if (taps[id].first != id && source != linker_.links().end() &&
        reference_.taps()[source->second.reference].first == partner.first) {
      errors[id] = kAsFirst;
      return;
    }
    const bool is_equal = partner.summary.hash == taps[id].summary.hash;
    errors[id] = is_equal ? 0 : ErrorOf(taps[id], partner, *link->second.fit);
  });
  for (size_t id = 0; id < taps.size(); ++id) {
    const double error = errors[errors[id] == kAsFirst ? taps[id].first : id];
    if (!std::isnan(error)) unisolated_[taps[id].key] = error;
  }
}

// An array that is right without isolation and wrong with it was made from some that the port holds
// in another form, such as with its channels in another order.
bool ModelComparison::DropLinksThatSpoil() {
  const IsolatedPass& with = trial_->port();
  const std::vector<Tap>& taps = with.pass().taps();
  const auto unisolated = [&](uint32_t id) {
    const auto found = unisolated_.find(taps[id].key);
    return found == unisolated_.end() ? NAN : found->second;
  };
  bool has_dropped = false;
  for (const uint32_t victim : FaultyTaps(*trial_)) {
    const std::optional<Link>& link = with.uses()[victim].link;
    if (!link->fit) continue;
    const double error = ErrorOf(taps[victim], reference_.taps()[link->reference], *link->fit);
    if (!(error > kFewRoundings * unisolated(victim))) continue;
    for (uint32_t id = victim, alike = 0; id-- > 0 && alike < kWitnesses;) {
      if (!with.uses()[id].is_replaced || taps[id].role == Role::kResult) continue;
      const bool differs = !(unisolated(id) <= kRival * error);
      alike = differs ? 0 : alike + 1;
      if (differs && linker_.links().contains(taps[id].key)) {
        Drop(id);
        has_dropped = true;
      }
    }
  }
  return has_dropped;
}

void ModelComparison::Drop(uint32_t id) {
  const Pass& port = trial_->port().pass();
  if (trial_->port().uses()[id].link->is_named)
    without_effect_.push_back(NameOf(port, port.taps()[id]));
  linker_.Refuse(port, port.taps()[id]);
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
    return std::ranges::all_of(kind.second,
                               [&](uint32_t id) { return tested_.contains(taps[id].key); });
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
        const double after = other->field.shape == link->fit->shape
                                 ? ErrorOf(*other, partner, *link->fit)
                                 : HUGE_VAL;
        const bool is_faulty = std::ranges::count(faulty, next) > 0;
        const bool needs_proof = is_faulty && !with.uses()[id].link->is_named;
        if (!helps) helps = after > (needs_proof ? kFewRoundings : kMoreThanChance) * before;
        harms = harms || (is_faulty && before > kSubtraction * after);
      }
      const bool is_believed = with.uses()[id].link->is_named && taps[id].role == Role::kOutput;
      if (!harms && (helps.value_or(false) || is_believed)) {
        tested_.insert(taps[id].key);
        continue;
      }
      Drop(id);
      has_dropped = true;
    }
    // What came after it may only have been its victim.
    if (has_dropped) return true;
  }
  return false;
}

// The watched port has been shown to be right, so its own error is a sample of the noise.
bool ModelComparison::IsAsCloseAsWatched(const Pass& watched, const Pass& untouched) const {
  return std::ranges::all_of(untouched.taps(), [&](const Tap& tap) {
    if (untouched.IsArgument(tap)) return true;
    const Tap* sample = watched.Find(tap.key);
    const auto link = linker_.links().find(tap.key);
    if (sample == nullptr || link == linker_.links().end() || !link->second.fit) return false;
    const Tap& partner = reference_.taps()[link->second.reference];
    const Tap* truth = untouched_reference_.Find(partner.key);
    if (!sample->values.reader || truth == nullptr || truth->field.shape != partner.field.shape ||
        tap.field.shape != link->second.fit->shape) {
      return false;
    }
    const auto errors = [&](const Tap& theirs, const Tap& ours) {
      const ArrayView expected = LastingCopy(link->second.fit->Of(theirs.values));
      return MeasureError({expected.type, ours.field.type}, BytesOf(expected), BytesOf(ours.values),
                          expected.cells(), std::nullopt);
    };
    const ErrorStats usual = errors(partner, *sample);
    const ErrorStats own = errors(*truth, tap);
    return own.mismatches() == 0 && own.max_abs <= 2 * usual.max_abs &&
           own.Rms() <= 2 * usual.Rms();
  });
}

void ModelComparison::JudgeUntouched(const Pass& watched) {
  Pass untouched(&pool_, {}, 0);
  models_[0](untouched_reference_);
  models_[1](untouched);
  const auto hash_of = [](const Tap& tap) { return tap.summary.hash; };
  const bool is_settled =
      (HaveSameResults(watched, untouched) && HaveSameResults(reference_, untouched_reference_)) ||
      std::ranges::equal(untouched.taps(), untouched_reference_.taps(), {}, hash_of, hash_of);
  if (!is_settled && trial_->diff.passes() && IsAsCloseAsWatched(watched, untouched)) {
    trial_->diff.notices.push_back({Notice::Kind::kUntouchedAsClose});
  } else if (!is_settled && trial_->diff.findings.empty()) {
    std::unique_ptr<Trial> whole = Judge(0, &untouched_reference_);
    const DiffResult& diff = whole->diff;
    if (diff.passes()) {
      double hidden = 0;
      for (const FieldResult& field : diff.results) {
        if (field.ruling.scale > 0)
          hidden = std::max(hidden, field.ruling.limit / field.ruling.scale);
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
      trial_->MeasureDepth();
      if (!trial_->diff.findings.empty())
        trial_->diff.findings.front().remarks.push_back({Notice::Kind::kOnlyUntouched});
    }
  }
  AddLogits(untouched_reference_, untouched);
}

// Of what the two models really return, since the isolated port has the reference's.
void ModelComparison::AddLogits(const Pass& reference, const Pass& port) {
  const auto results = std::ranges::count(port.taps(), Role::kResult, &Tap::role);
  for (const Tap& tap : port.taps()) {
    const auto link = linker_.links().find(tap.key);
    if (tap.role != Role::kResult || link == linker_.links().end()) continue;
    const Tap& watched = reference_.taps()[link->second.reference];
    const Tap* partner = reference.Find(watched.key);
    const std::optional<Fit>& fit = link->second.fit;
    if (partner == nullptr || !fit || partner->field.shape != watched.field.shape) continue;
    const std::string& name = (IsNamedAsLogits(tap.field.name) ? tap : watched).field.name;
    if (!IsNamedAsLogits(name) && (results > 1 || tap.field.shape.size() > 3)) continue;
    if (const auto agreement = CompareLogits(fit->Of(partner->values), tap.values))
      trial_->diff.logits.push_back({name, *agreement});
  }
}

void ModelComparison::Annotate(Trial& trial) const {
  trial.MeasureDepth();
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
        !port.layers()[tap.layer].label.empty() && std::ranges::count(by_values.names, pair) == 0)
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
