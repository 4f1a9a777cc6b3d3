#include "models/isolation.hpp"

#include <cmath>

#include "compare/masks.hpp"
#include "diff/depth.hpp"

namespace stagescope::models {

IsolatedPass::IsolatedPass(const Model& model, const Pass& reference, const Links& links,
                           ArrayPool& pool, uint32_t depth)
    : reference_(reference),
      pass_(
          &pool,
          [&](Tap& tap, const ArrayView& /*given*/) -> std::optional<ArrayView> {
            Use& use = uses_.emplace_back();
            const auto link = links.find(tap.key);
            return link == links.end() ? std::nullopt : Isolate(tap, link->second, use);
          },
          depth) {
  model(pass_);
}

std::optional<ArrayView> IsolatedPass::Isolate(Tap& tap, const Link& link, Use& use) {
  const bool fits = link.fit && link.fit->shape == tap.field.shape;
  if (!fits && tap.role != Role::kResult) return std::nullopt;
  use = {link, reference_.taps()[link.reference].first};
  if (!fits) use.link->fit.reset();
  if (tap.role == Role::kState) return std::nullopt;
  const Tap& partner = reference_.taps()[use.value];
  const auto hand_on = [&](const Hash& hash) {
    return handed_.emplace(use.value, hash.low, hash.high).second;
  };
  const bool is_new = !handed_.contains({use.value, tap.summary.hash.low, tap.summary.hash.high});
  const bool returns_argument = tap.role == Role::kResult && reference_.IsArgument(partner);
  use.is_judged = (is_new && !pass_.IsArgument(tap)) || returns_argument;
  if (!use.is_judged && tap.role != Role::kResult) tap.values.reader.reset();
  // The port keeps its own mask, which the reference's might overflow.
  use.is_replaced = use.is_judged && fits && tap.is_replaceable && partner.is_replaceable &&
                    !UnequalMasks(partner.field, partner.summary, tap.field, tap.summary);
  const bool is_equal = tap.summary.hash == partner.summary.hash && fits && link.fit->axes.empty();
  if (!use.is_replaced || is_equal || tap.role == Role::kResult) {
    hand_on(tap.summary.hash);
    return std::nullopt;
  }
  const ArrayView values = DenseCopy(link.fit->Of(partner.values), tap.field.type);
  hand_on(SummaryOf(values, tap.field).hash);
  return values;
}

double ErrorOf(const Tap& tap, const Tap& partner, const Fit& fit) {
  if (!tap.values.reader) return 0;
  if (tap.summary.special[kNan].count > partner.summary.special[kNan].count) return HUGE_VAL;
  const CellFormat format{partner.field.type, tap.field.type};
  return MeasureMeanError({fit.Of(partner.values), tap.values, format}, nullptr, 0).error;
}

}  // namespace stagescope::models
