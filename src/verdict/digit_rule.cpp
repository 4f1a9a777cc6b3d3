// The rule for values with few digits: printed ones, and float8. A difference within both sides'
// rounding passes, unless most last digits fall one way. It is not judged if the digits are too few
// to show a bug. More than that is judged as float64 is.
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

  struct Step {
    double size = 0;
    bool is_sure = true;
  };

  // `cell` counts in `order`.
  [[nodiscard]] Step At(double value, uint64_t cell, Order order) const {
    const double size = std::abs(value);
    if (IsFloat8(field_.type)) {
      const TypeTraits& traits = Traits(field_.type);
      return {std::ldexp(traits.epsilon, std::ilogb(std::max(size, traits.min_normal)))};
    }
    if (field_.digits.empty()) return {};
    const auto& [significant, decimals, is_engineering, is_sure] =
        field_.digits[ColumnOf(cell, order)];
    if (decimals && !is_engineering) return {std::pow(10, -*decimals), is_sure};
    if ((significant == 0 && !decimals) || size == 0) return {};
    const double exponent = std::floor(std::log10(size));
    return {std::pow(10, decimals ? (3 * std::floor(exponent / 3)) - *decimals
                                  : exponent + 1 - significant),
            is_sure};
  }

  // Of a narrow table, whose columns may be in any units; else 0.
  [[nodiscard]] size_t QuantityOf(uint64_t cell, Order order) const {
    return field_.digits.size() > kMostQuantities ? 0 : ColumnOf(cell, order);
  }

 private:
  // From where the cell is stored, since a mapping may have sliced or turned the table.
  [[nodiscard]] size_t ColumnOf(uint64_t cell, Order order) const {
    if (field_.digits.size() <= 1) return 0;
    if (is_dense_ && order == Order::kRowMajor)
      return (static_cast<uint64_t>(view_.offset) + cell) % field_.digits.size();
    const int64_t stored = view_.offset + Offset(Unravel(cell, view_.shape, order), view_.strides);
    return static_cast<size_t>(stored) % field_.digits.size();
  }

  const FieldInfo& field_;
  const ArrayView& view_;
  bool is_dense_ = IsDense(view_.shape, view_.strides, Order::kRowMajor);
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
  // For each quantity, its largest value and errors.
  struct Largest {
    double value = 0;
    double beyond = 0;
    double excused = 0;
    double excused_in_doubt = 0;
  };
  std::vector<Largest> largest;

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
    for (size_t i = 0; i < largest.size(); ++i) {
      for (const auto member :
           {&Largest::value, &Largest::beyond, &Largest::excused, &Largest::excused_in_doubt})
        largest[i].*member = std::max(largest[i].*member, other.largest[i].*member);
    }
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
      const uint64_t at = batch.first + i;
      auto& largest = counts.largest[std::max(of_reference.QuantityOf(at, batch.order),
                                              of_run.QuantityOf(at, batch.order))];
      largest.value = std::max({largest.value, cell.magnitude, cell.RunMagnitude()});
      if (cell.error == 0) continue;
      const auto [first, is_first_sure] = of_reference.At(cell.reference, at, batch.order);
      const auto [second, is_second_sure] = of_run.At(cell.run, at, batch.order);
      const double arithmetic = of_field + (of_cell * cell.magnitude);
      const double allowed = ((first + second) / 2) + arithmetic;
      counts.allowed = std::max(counts.allowed, allowed);
      const double sure =
          (((is_first_sure ? first : 0) + (is_second_sure ? second : 0)) / 2) + arithmetic;
      double& kind = cell.error > allowed ? largest.beyond : largest.excused;
      if (cell.error > arithmetic) kind = std::max(kind, cell.error);
      if (cell.error > sure)
        largest.excused_in_doubt = std::max(largest.excused_in_doubt, cell.error);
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
  return ScanCells(std::array{&arrays}, Region::kInterior,
                   LastDigits{.largest = std::vector<LastDigits::Largest>(kMostQuantities)}, visit);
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
    // With many digits, the rounding of the arithmetic shows too.
    const double noise = std::max(subject.precision.epsilon, subject.sources.relative_noise);
    const auto may_be_noise = [&](const auto& each) {
      return each.beyond <= PeakLimit(noise) * each.value;
    };
    if (!is_float8 && std::ranges::all_of(counts.largest, may_be_noise))
      return {RuleOnTwoTraces(subject), subject.trend};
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
  const auto hides_much = [](const auto& each) {
    return each.excused > kRival * each.value ||
           each.excused_in_doubt * kManyRoundings > each.value;
  };
  if ((counts.largest_flip > kJump * scale && !are_few) ||
      (!is_float8 && std::ranges::any_of(counts.largest, hides_much))) {
    return ruled(Standing::kUnjudged, is_float8 ? Reason::kCannotTell : Reason::kFewDigits,
                 counts.allowed);
  }
  return ruled(Standing::kEquivalent, Reason::kPlain, counts.allowed);
}

}  // namespace stagescope
