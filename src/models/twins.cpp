#include "models/twins.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/nudge.hpp"
#include "trace/owned_array.hpp"
#include "verdict/noise_map.hpp"

namespace stagescope::models {
namespace {

constexpr ElementType kFinest = ElementType::kFloat64;

// A step of float8 has its own rule, and is no rounding of what is made from it.
ElementType CoarserType(ElementType first, ElementType second) {
  const bool counts = IsFloating(second) && !IsFloat8(second);
  return counts && Traits(second).epsilon > Traits(first).epsilon ? ComponentType(second) : first;
}

// For each tap, the coarsest type that its maker has seen. A replaced array brings only its own.
std::vector<ElementType> ComputedIn(const Pass& pass,
                                    const std::function<bool(uint32_t tap)>& is_replaced) {
  std::vector<ElementType> seen(pass.layers().size(), kFinest);
  std::vector<ElementType> types;
  for (uint32_t id = 0; id < pass.taps().size(); ++id) {
    const Tap& tap = pass.taps()[id];
    const ElementType own = CoarserType(kFinest, tap.field.type);
    const ElementType hinted = CoarserType(own, tap.field.computed_in.value_or(kFinest));
    const uint32_t maker = tap.role == Role::kState ? kNone : pass.MakerOf(tap);
    types.push_back(maker == kNone ? own : CoarserType(hinted, seen[maker]));
    const uint32_t taker = tap.role == Role::kOutput ? pass.layers()[tap.layer].parent : tap.layer;
    if (taker != kNone && IsFloating(tap.field.type))
      seen[taker] = CoarserType(seen[taker], is_replaced(id) ? own : types[tap.first]);
  }
  return types;
}

std::set<uint32_t> ReplacedValues(const IsolatedPass& port) {
  std::set<uint32_t> values;
  for (const IsolatedPass::Use& use : port.uses()) {
    if (use.is_replaced) values.insert(use.value);
  }
  return values;
}

class TwinPairRun {
 public:
  TwinPairRun(const Pass& reference, const IsolatedPass& port, const Precision& precision,
              const std::set<uint32_t>& measured, TwinNoise& noise)
      : reference_(reference),
        precision_(precision),
        measured_(measured),
        replaced_(ReplacedValues(port)),
        noise_(noise) {
    for (size_t id = 0; id < port.uses().size(); ++id) {
      const uint32_t value = port.uses()[id].value;
      if (value != kNone) stored_[value] = PrecisionOf(port.pass().taps()[id].field.type);
    }
  }

  void Run(const Model& model, uint64_t seed) {
    for (const Nudge::Kind kind : {Nudge::Kind::kPlus, Nudge::Kind::kMinus}) {
      Pass pass(nullptr, [&](const Tap& tap, const ArrayView& given) {
        return Take(*reference_.Find(tap.key), given, {kind, seed, precision_});
      });
      pass.WantOnly([&](const std::string& key) {
        const Tap* tap = reference_.Find(key);
        return tap != nullptr && &reference_.taps()[tap->first] == tap;
      });
      model(pass);
    }
    for (auto& [value, plus] : plus_) pending_.push_back({value, {.first = std::move(plus)}});
    MeasurePending();
  }

 private:
  std::optional<ArrayView> Take(const Tap& original, const ArrayView& given, Nudge nudge) {
    if (given.shape != original.field.shape || given.type != original.field.type)
      return std::nullopt;
    const uint32_t value = original.first;
    if (measured_.contains(value)) Keep(value, given, nudge.kind);
    const auto stored = stored_.find(value);
    // What the port keeps in a wide type, such as its frequencies, has no coarser rounding.
    if (original.role == Role::kState)
      nudge.precision = stored == stored_.end() ? Precision{} : stored->second;
    nudge.precision.min_normal = stored == stored_.end() ? 0 : stored->second.min_normal;
    const bool nudges = IsFloating(given.type) && !IsFloat8(given.type);
    const bool is_replaced = replaced_.contains(value);
    if (!original.is_replaceable || original.role == Role::kResult || !(nudges || is_replaced))
      return std::nullopt;
    const ArrayView values = DenseCopy(is_replaced ? original.values : given);
    if (nudges) {
      NudgeCells(nudge, values.type, original.field.fill, const_cast<std::byte*>(BytesOf(values)),
                 values.cells());
    }
    return values;
  }

  // In batches, which keep all cores busy and are soon let go.
  void Keep(uint32_t value, const ArrayView& given, Nudge::Kind kind) {
    constexpr uint64_t kBatchCells = 1 << 21U;
    if (kind == Nudge::Kind::kPlus) {
      plus_[value] = DenseCopy(given);
      return;
    }
    TwinPair pair{.second = DenseCopy(given)};
    if (auto plus = plus_.extract(value)) pair.first = std::move(plus.mapped());
    pending_.emplace_back(value, std::move(pair));
    if ((pending_cells_ += given.cells()) > kBatchCells) MeasurePending();
  }

  void MeasurePending() {
    for (const auto& [value, pair] : pending_) noise_.codes.try_emplace(value);
    ParallelFor(pending_.size(), [&](size_t i) {
      const Tap& original = reference_.taps()[pending_[i].first];
      const Shape& shape = original.field.shape;
      const auto array = std::make_shared<OwnedArray>(original.field.cells() * sizeof(NoiseCode));
      const std::span codes(reinterpret_cast<NoiseCode*>(array->data()), original.field.cells());
      MeasureNoise({.original = original.values,
                    .fill = original.field.fill,
                    .precision = IsFloating(original.field.type) ? precision_ : Precision{},
                    .pairs = {pending_[i].second}},
                   codes);
      ArrayView& known = noise_.codes.at(original.first);
      if (known.reader) {
        const auto* earlier = reinterpret_cast<const NoiseCode*>(BytesOf(known));
        for (size_t cell = 0; cell < codes.size(); ++cell)
          codes[cell] = std::max(codes[cell], earlier[cell]);
      }
      known = {array, kNoiseType, shape, DenseStrides(shape, Order::kRowMajor)};
    });
    pending_.clear();
    pending_cells_ = 0;
  }

  const Pass& reference_;
  Precision precision_;
  const std::set<uint32_t>& measured_;
  std::set<uint32_t> replaced_;
  std::unordered_map<uint32_t, Precision> stored_;  // Of the port's type.
  TwinNoise& noise_;
  std::unordered_map<uint32_t, ArrayView> plus_;
  std::vector<std::pair<uint32_t, TwinPair>> pending_;
  uint64_t pending_cells_ = 0;
};

}  // namespace

ElementType CoarsestTypeOf(const Pass& pass) {
  ElementType coarsest = kFinest;
  for (const Tap& tap : pass.taps()) {
    coarsest = CoarserType(coarsest, tap.field.type);
    coarsest = CoarserType(coarsest, tap.field.computed_in.value_or(kFinest));
  }
  return coarsest;
}

TwinNoise TypesOf(const Pass& reference, const IsolatedPass& port, ElementType coarsest) {
  const std::set<uint32_t> replaced = ReplacedValues(port);
  const std::vector<ElementType> theirs =
      ComputedIn(reference, [&](uint32_t id) { return replaced.contains(reference.taps()[id].first); });
  const std::vector<ElementType> ours =
      ComputedIn(port.pass(), [&](uint32_t id) { return replaced.contains(port.uses()[id].value); });
  TwinNoise noise;
  for (size_t id = 0; id < ours.size(); ++id) {
    const IsolatedPass::Use& use = port.uses()[id];
    if (!use.is_judged) continue;
    ElementType& type = noise.types.try_emplace(use.value, coarsest).first->second;
    type = CoarserType(CoarserType(type, ours[id]), theirs[use.value]);
  }
  return noise;
}

void AddTwins(const Model& model, const Pass& reference, const IsolatedPass& port,
              const Precision& declared, uint64_t seed, TwinNoise& noise) {
  std::map<ElementType, std::set<uint32_t>> by_type;
  for (size_t id = 0; id < port.uses().size(); ++id) {
    const IsolatedPass::Use& use = port.uses()[id];
    if (!use.is_judged || !use.link->fit) continue;
    const bool is_equal = use.link->fit->axes.empty() && port.pass().taps()[id].summary.hash ==
                                                             reference.taps()[use.value].summary.hash;
    if (!is_equal || port.pass().depth() == 0) by_type[noise.types.at(use.value)].insert(use.value);
  }
  for (const auto& [type, values] : by_type)
    TwinPairRun(reference, port, Coarser(PrecisionOf(type), declared), values, noise).Run(model, seed);
}

}  // namespace stagescope::models
