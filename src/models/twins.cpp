#include "models/twins.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/nudge.hpp"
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

// Half of the memory, for the twin that waits for its pair: how far float32 moved, as bfloat16.
ArrayView Packed(const ArrayView& twin, const ArrayView& original) {
  if (twin.type != ElementType::kFloat32) return LastingCopy(twin);
  ArrayView moves = LastingArrayOf(ElementType::kBfloat16, twin.shape);
  const auto* moved = reinterpret_cast<const float*>(BytesOf(twin));
  const auto* values = reinterpret_cast<const float*>(BytesOf(original));
  std::transform(moved, moved + twin.cells(), values,
                 reinterpret_cast<uint16_t*>(BytesToFill(moves)), [](float to, float from) {
                   return static_cast<uint16_t>(std::bit_cast<uint32_t>(to - from) >> 16U);
                 });
  return moves;
}

ArrayView Unpacked(const ArrayView& packed, const ArrayView& original) {
  if (packed.type == original.type) return packed;
  ArrayView twin = LastingArrayOf(original.type, original.shape);
  const auto* moves = reinterpret_cast<const uint16_t*>(BytesOf(packed));
  const auto* values = reinterpret_cast<const float*>(BytesOf(original));
  std::transform(
      moves, moves + twin.cells(), values, reinterpret_cast<float*>(BytesToFill(twin)),
      [](uint32_t move, float from) { return from + std::bit_cast<float>(move << 16U); });
  return twin;
}

// What a twin does with a tap of the pass that it repeats.
struct TwinStep {
  bool is_measured = false;
  std::optional<ArrayView> isolated;  // It goes on with these values, and else with its own.
  Precision stored;                   // In the port; none if it has no partner.
};
using TwinSteps = std::unordered_map<uint32_t, TwinStep>;

class TwinPairRun {
 public:
  TwinPairRun(const Pass& original, TwinSteps steps, const Precision& precision, Codes& codes)
      : original_(original), steps_(std::move(steps)), precision_(precision), codes_(codes) {}

  void Run(const Model& model, uint64_t seed) {
    for (const Nudge::Kind kind : {Nudge::Kind::kPlus, Nudge::Kind::kMinus}) {
      Pass pass(
          nullptr,
          [&](const Tap& tap, const ArrayView& given) {
            return Take(NumberOf(tap.key), given, {kind, seed, precision_});
          },
          original_.depth());
      pass.WantOnly([&](const std::string& key) { return steps_.contains(NumberOf(key)); });
      model(pass);
    }
    for (auto& [id, plus] : plus_) pending_.push_back({id, {.first = std::move(plus)}});
    MeasurePending();
  }

 private:
  [[nodiscard]] uint32_t NumberOf(const std::string& key) const {
    const Tap* tap = original_.Find(key);
    return tap == nullptr ? kNone : static_cast<uint32_t>(tap - original_.taps().data());
  }

  std::optional<ArrayView> Take(uint32_t id, const ArrayView& given, Nudge nudge) {
    const Tap& tap = original_.taps()[id];
    const auto& [is_measured, isolated, stored] = steps_.at(id);
    if (given.shape != tap.field.shape || given.type != tap.field.type) return std::nullopt;
    if (is_measured) Keep(id, given, nudge.kind);
    // What the port keeps in a wide type, such as its frequencies, has no coarser rounding.
    if (tap.role == Role::kState) nudge.precision = stored;
    nudge.precision.min_normal = stored.min_normal;
    const bool nudges = IsFloating(given.type) && !IsFloat8(given.type);
    if (!tap.is_replaceable || tap.role == Role::kResult || !(nudges || isolated))
      return std::nullopt;
    ArrayView values = DenseCopy(isolated.value_or(given), given.type);
    if (nudges) {
      NudgeCells(nudge, values.type, tap.field.fill, BytesToFill(values), values.cells());
    }
    return values;
  }

  // In batches, which keep all cores busy and are soon let go.
  void Keep(uint32_t value, const ArrayView& given, Nudge::Kind kind) {
    constexpr uint64_t kBatchCells = 1 << 21U;
    if (kind == Nudge::Kind::kPlus) {
      plus_[value] = Packed(given, original_.taps()[value].values);
      return;
    }
    TwinPair pair{.second = LastingCopy(given)};
    if (auto plus = plus_.extract(value)) pair.first = std::move(plus.mapped());
    pending_.emplace_back(value, std::move(pair));
    pending_cells_ += given.cells();
    if (pending_cells_ > kBatchCells) MeasurePending();
  }

  void MeasurePending() {
    for (const auto& [value, pair] : pending_) codes_.try_emplace(value);
    ParallelFor(pending_.size(), [&](size_t i) {
      const Tap& original = original_.taps()[pending_[i].first];
      const ArrayView own = LastingArrayOf(kNoiseType, original.field.shape);
      const std::span codes(reinterpret_cast<NoiseCode*>(BytesToFill(own)), own.cells());
      TwinPair& pair = pending_[i].second;
      if (pair.first) pair.first = Unpacked(*pair.first, original.values);
      MeasureNoise({.original = original.values,
                    .fill = original.field.fill,
                    .precision = IsFloating(original.field.type) ? precision_ : Precision{},
                    .pairs = {std::move(pair)}},
                   codes);
      ArrayView& known = codes_.at(pending_[i].first);
      known = known.reader ? LargerCodes(known, own) : own;
    });
    pending_.clear();
    pending_cells_ = 0;
  }

  const Pass& original_;
  TwinSteps steps_;
  Precision precision_;
  Codes& codes_;
  std::unordered_map<uint32_t, ArrayView> plus_;
  std::vector<std::pair<uint32_t, TwinPair>> pending_;
  uint64_t pending_cells_ = 0;
};

}  // namespace

ArrayView LargerCodes(const ArrayView& first, const ArrayView& second) {
  const ArrayView larger = LastingCopy(first);
  auto* codes = reinterpret_cast<NoiseCode*>(BytesToFill(larger));
  const auto* others = reinterpret_cast<const NoiseCode*>(BytesOf(second));
  std::transform(codes, codes + larger.cells(), others, codes, std::ranges::max);
  return larger;
}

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
  const std::vector<ElementType> theirs = ComputedIn(
      reference, [&](uint32_t id) { return replaced.contains(reference.taps()[id].first); });
  const std::vector<ElementType> ours = ComputedIn(
      port.pass(), [&](uint32_t id) { return replaced.contains(port.uses()[id].value); });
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
    const bool is_equal =
        use.link->fit->axes.empty() &&
        port.pass().taps()[id].summary.hash == reference.taps()[use.value].summary.hash;
    if (!is_equal || port.pass().depth() == 0) by_type[noise.types.at(use.value)].insert(use.value);
  }
  TwinSteps steps;
  for (const Tap& tap : reference.taps()) steps.try_emplace(tap.first);
  for (size_t id = 0; id < port.uses().size(); ++id) {
    const IsolatedPass::Use& use = port.uses()[id];
    if (!use.link) continue;
    steps[use.value].stored = PrecisionOf(port.pass().taps()[id].field.type);
    if (use.is_replaced) steps[use.value].isolated = reference.taps()[use.value].values;
  }
  for (const auto& [type, values] : by_type) {
    for (auto& [value, step] : steps) step.is_measured = values.contains(value);
    TwinPairRun(reference, steps, Coarser(PrecisionOf(type), declared), noise.codes)
        .Run(model, seed);
  }
}

void AddPortTwins(const Model& model, const Pass& reference, const IsolatedPass& port,
                  const std::set<uint32_t>& taps, const Precision& declared, uint64_t seed,
                  TwinNoise& noise) {
  std::set<ElementType> types;
  for (const uint32_t id : taps) types.insert(noise.types.at(port.uses()[id].value));
  for (const ElementType type : types) {
    TwinSteps steps;
    for (uint32_t id = 0; id < port.uses().size(); ++id) {
      const Tap& tap = port.pass().taps()[id];
      const IsolatedPass::Use& use = port.uses()[id];
      const bool is_made = tap.role != Role::kState && !port.pass().IsArgument(tap);
      if (!use.is_judged && (tap.first != id || (use.link && is_made))) continue;
      steps[id].is_measured = taps.contains(id) && noise.types.at(use.value) == type;
      if (use.is_replaced)
        steps[id].isolated = use.link->fit->Of(reference.taps()[use.value].values);
    }
    TwinPairRun(port.pass(), std::move(steps), Coarser(PrecisionOf(type), declared), noise.of_port)
        .Run(model, seed);
  }
}

}  // namespace stagescope::models
