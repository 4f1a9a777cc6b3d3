// The rule for values with few digits: printed ones, and float8.
#include <algorithm>
#include <cmath>

#include "verdict/constants.hpp"
#include "verdict/ruling.hpp"

namespace stagescope {
namespace {

// The distance between the neighbouring values that one side can hold.
class Spacing {
 public:
  Spacing(const FieldInfo& field, const ArrayView& view) : field_(field), view_(view) {}

  // `cell` counts in `order`.
  [[nodiscard]] double At(double value, uint64_t cell, Order order) const {
    const double size = std::abs(value);
    if (IsFloat8(field_.type)) {
      const TypeTraits& traits = Traits(field_.type);
      return std::ldexp(traits.epsilon, std::ilogb(std::max(size, traits.min_normal)));
    }
    if (field_.digits.empty()) return 0;
    const PrintedDigits& digits = field_.digits[ColumnOf(cell, order)];
    if (digits.decimals) return std::pow(10, -*digits.decimals);
    if (digits.significant == 0 || size == 0) return 0;
    return std::pow(10, std::floor(std::log10(size)) + 1 - digits.significant);
  }

 private:
  // From where the cell is stored, since a mapping may have sliced or turned the table.
  [[nodiscard]] size_t ColumnOf(uint64_t cell, Order order) const {
    if (field_.digits.size() == 1) return 0;
    const int64_t stored = view_.offset + Offset(Unravel(cell, view_.shape, order), view_.strides);
    return static_cast<size_t>(stored) % field_.digits.size();
  }

  const FieldInfo& field_;
  const ArrayView& view_;
};

struct LastDigits {
  uint64_t beyond = 0;
  std::vector<std::pair<double, double>> listed;  // Their magnitudes and errors, unless too many.
  double least_beyond = HUGE_VAL;
  double allowed = 0;
  // Cells that the two sides have rounded apart, as they would a value near the middle of a step.
  uint64_t flips = 0;
  int64_t upward = 0;  // Less those that fell the other way; as the next.
  int64_t outward = 0;
  double largest_flip = 0;

  void Merge(const LastDigits& other) {
    beyond += other.beyond;
    if (beyond <= Excess::Outliers::kMostListed)
      listed.insert(listed.end(), other.listed.begin(), other.listed.end());
    least_beyond = std::min(least_beyond, other.least_beyond);
    allowed = std::max(allowed, other.allowed);
    flips += other.flips;
    upward += other.upward;
    outward += other.outward;
    largest_flip = std::max(largest_flip, other.largest_flip);
  }
};

// The arithmetic before the rounding may add `of_field`, and `of_cell` of a value.
LastDigits CountLastDigits(const Case& subject, double of_field, double of_cell) {
  const ArrayPair arrays = ArrayPair::Of(subject.pair);
  const Spacing of_reference(subject.pair.reference_field(), arrays.reference);
  const Spacing of_run(subject.pair.run_field(), arrays.run);
  const auto visit = [&](LastDigits& counts, const CellBatch<1>& batch) {
    for (size_t i = 0; i < batch.cells[0].size(); ++i) {
      const CellPair& cell = batch.cells[0][i];
      if (cell.error == 0) continue;
      const double first = of_reference.At(cell.reference, batch.first + i, batch.order);
      const double second = of_run.At(cell.run, batch.first + i, batch.order);
      const double arithmetic = of_field + (of_cell * cell.magnitude);
      const double allowed = ((first + second) / 2) + arithmetic;
      counts.allowed = std::max(counts.allowed, allowed);
      if (cell.error > allowed) {
        counts.least_beyond = std::min(counts.least_beyond, cell.error);
        if (++counts.beyond <= Excess::Outliers::kMostListed)
          counts.listed.emplace_back(cell.magnitude, cell.error);
      } else if (cell.error > (std::max(first, second) / 2) + arithmetic) {
        ++counts.flips;
        counts.upward += cell.run > cell.reference ? 1 : -1;
        counts.outward += std::abs(cell.run) > std::abs(cell.reference) ? 1 : -1;
        counts.largest_flip = std::max(counts.largest_flip, cell.error);
      }
    }
  };
  return ScanCells(std::array{&arrays}, Region::kInterior, LastDigits(), visit);
}

}  // namespace

Outcome RuleOnDigits(const Case& subject) {
  const ErrorStats& stats = subject.stats();
  const double scale = stats.reference_scale;
  const bool is_float8 =
      IsFloat8(subject.pair.reference_field().type) || IsFloat8(subject.pair.run_field().type);
  const double arithmetic =
      kFewRoundings * subject.precision.arithmetic_epsilon() * stats.unequal_scale;
  // Float8 is often rounded from bfloat16, and so twice.
  LastDigits counts =
      is_float8
          ? CountLastDigits(subject, arithmetic + (kSubtraction * subject.sources.absolute_noise),
                            Traits(ElementType::kBfloat16).epsilon / 2)
          : CountLastDigits(subject, arithmetic, 0);
  const auto ruled = [&](Standing standing, Reason reason, double limit) {
    return Outcome{{standing, reason, scale, limit}, subject.trend};
  };
  if (counts.beyond > 0) {
    Outcome outcome = ruled(subject.sources.unjudged ? Standing::kUnjudged : Standing::kSuspect,
                            Reason::kBeyondDigits, std::nextafter(counts.least_beyond, 0));
    std::ranges::sort(counts.listed);
    if (counts.listed.size() == counts.beyond) outcome.bad_cells = std::move(counts.listed);
    return outcome;
  }
  const auto flips = static_cast<double>(counts.flips);
  if (static_cast<double>(std::max(std::abs(counts.upward), std::abs(counts.outward))) >
      kSigmas * std::sqrt(flips))
    return ruled(Standing::kSuspect, Reason::kBiased, 0);
  // Float8 has no more digits to give, so there a few flips must pass.
  const bool are_few = is_float8 && flips <= kRival * static_cast<double>(stats.compared);
  if (counts.largest_flip > kJump * scale && !are_few)
    return ruled(Standing::kUnjudged, is_float8 ? Reason::kCannotTell : Reason::kFewDigits,
                 counts.allowed);
  return ruled(Standing::kEquivalent, Reason::kPlain, counts.allowed);
}

}  // namespace stagescope
