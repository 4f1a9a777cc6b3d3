#include "models/comparison.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "models/idle_rows.hpp"
#include "models/parameters.hpp"

namespace stagescope::models {
namespace {

// Each costs four passes, and one for each kind of layer that has a finding.
constexpr int kMostExtensions = 6;
// Further pairs of twins, for a finding that may be noise.
constexpr uint64_t kMostOpinions = 3;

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
  // What has no partner is judged only through the results.
  if (std::ranges::count(reference_.taps(), Role::kResult, &Tap::role) == 0) {
    throw Error(
        "the reference returns no array, number or text, and trains no parameter, so there is "
        "nothing to hold the port to. Return what it computes");
  }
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
        !linker_.Extend(trial_->port().pass(), trial_->FaultyTaps()))
      break;
  }
  if (!trial_->diff.findings.empty())
    idle_ = FindIdleRows(models_[1], reference_, watched, *trial_);
  if (!idle_.empty()) {
    Notice notice{Notice::Kind::kIdleRows};
    for (const uint32_t id : trial_->FaultyTaps())
      notice.names.push_back(trial_->port().pass().NameOf(id));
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

}  // namespace stagescope::models
