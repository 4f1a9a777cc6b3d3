// What the two models return when nothing watches them.
#include <algorithm>

#include "kernels/measure.hpp"
#include "models/comparison.hpp"

namespace stagescope::models {
namespace {

bool HaveSameResults(const Pass& watched, const Pass& untouched) {
  const auto results = [](const Pass& pass) {
    return std::ranges::count(pass.taps(), Role::kResult, &Tap::role);
  };
  return results(watched) == results(untouched) &&
         std::ranges::all_of(untouched.taps(), [&](const Tap& tap) {
           const Tap* other = watched.Find(tap.key);
           return other != nullptr && other->summary.hash == tap.summary.hash;
         });
}

}  // namespace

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

}  // namespace stagescope::models
