#include "models/isolation.hpp"

#include <algorithm>
#include <cmath>

#include "compare/masks.hpp"
#include "diff/depth.hpp"

namespace stagescope::models {

ArrayView WithRowsOf(const ArrayView& source, const std::vector<uint64_t>& rows,
                     const ArrayView& values) {
  const ArrayView converted = DenseCopy(source, values.type);
  ArrayView copy = DenseCopy(values, values.type);
  const size_t bytes = static_cast<size_t>(values.shape.back()) * SizeOf(values.type);
  for (const uint64_t row : rows)
    std::copy_n(BytesOf(converted) + (row * bytes), bytes, BytesToFill(copy) + (row * bytes));
  return copy;
}

IsolatedPass::IsolatedPass(const Model& model, const Pass& reference, const Links& links,
                           ArrayPool& pool, uint32_t depth, const IdleRows& idle)
    : reference_(reference),
      pass_(
          &pool,
          [&](Tap& tap, const ArrayView& /*given*/) -> std::optional<ArrayView> {
            Use& use = uses_.emplace_back();
            const auto link = links.find(tap.key);
            if (link == links.end()) return std::nullopt;
            std::optional<ArrayView> values = Isolate(tap, link->second, use);
            if (const auto rows = idle.find(tap.key); rows != idle.end() && values) {
              tap.values = WithRowsOf(*values, rows->second, tap.values);
              tap.summary = SummaryOf(tap.values, tap.field);
            }
            return values;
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
  const auto handed = [&](const Hash& hash) {
    const Fit fit = use.link->fit.value_or(Fit());
    return Handed(use.value, fit.window ? fit.window->start : 0, fit.axes, hash.low, hash.high);
  };
  const auto hand_on = [&](const Hash& hash) { handed_.insert(handed(hash)); };
  const bool is_new = !fits || !handed_.contains(handed(tap.summary.hash));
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
  ArrayView values = DenseCopy(link.fit->Of(partner.values), tap.field.type);
  hand_on(SummaryOf(values, tap.field).hash);
  return values;
}

std::vector<std::string> IsolatedPass::KeysOf(uint32_t tap) const {
  std::vector keys = {pass_.taps()[tap].key};
  for (size_t id = tap + 1; id < uses_.size(); ++id) {
    const Tap& later = pass_.taps()[id];
    if (uses_[id].value == uses_[tap].value && !uses_[id].is_judged && later.role != Role::kResult)
      keys.push_back(later.key);
  }
  return keys;
}

double ErrorOf(const Tap& tap, const Tap& partner, const Fit& fit) {
  if (!tap.values.reader) return 0;
  if (tap.summary.special[kNan].count > partner.summary.special[kNan].count) return HUGE_VAL;
  const CellFormat format{partner.field.type, tap.field.type};
  return MeasureMeanError({fit.Of(partner.values), tap.values, format}, nullptr, 0).error;
}

}  // namespace stagescope::models
