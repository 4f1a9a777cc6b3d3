#include "verdict/excess.hpp"

#include <algorithm>
#include <bit>
#include <cfloat>

#include "kernels/target.hpp"
#include "verdict/constants.hpp"
#include "verdict/noise_map.hpp"

namespace stagescope {
namespace {

// So that a few wild cells make no trend.
constexpr double kClip = kFewRoundings / 2;

using Codes = std::array<NoiseCode, kCellBatch>;

// The fit of the errors to the increments, both in ulp.
struct Fit {
  Tally x;
  Tally y;
  double products = 0;
  uint64_t kinds = 0;  // A bit for each size of increment, since equal ones round alike.

  void Merge(const Fit& other) {
    x.Merge(other.x);
    y.Merge(other.y);
    products += other.products;
    kinds |= other.kinds;
  }
  [[nodiscard]] double SureSlope() const {
    if (std::popcount(kinds) < static_cast<int>(2 * kEnoughCells)) return 0;
    const double xx = x.squares - (x.sum * x.sum / x.count);
    const double yy = y.squares - (y.sum * y.sum / y.count);
    const double slope = (products - (x.sum * y.sum / x.count)) / xx;
    const double left = std::max(yy - (slope * slope * xx), 0.0);
    return std::abs(slope) - (kSigmas * std::sqrt(left / (x.count - 2) / xx));
  }
};

void Add(Tally& tally, double number) { tally.Merge({1, number, number * number}); }

double Larger(double first, double second) { return first > second ? first : second; }

class ExcessMeter {
 public:
  explicit ExcessMeter(const NoisyField& field)
      : field_(field),
        epsilon_(field.precision.epsilon),
        // One rounding of a wide type is little beside the others of its stage, and one of a
        // storage type is all that there is.
        unit_(field.precision.is_storage() ? 1 : kChance / kFewRoundings),
        dead_share_(field.precision.arithmetic_epsilon() *
                    (epsilon_ > Traits(field.arrays.reference.type).epsilon ? kCoarseConstants
                                                                            : kFewRoundings)) {}

  // `changes` is the input less the output, or null.
  void Take(size_t count, const Numbers& values, const Numbers& errors, const Numbers* changes,
            const std::array<Codes, 2>& codes) {
    excess.was_rounded = excess.was_rounded || (codes[0][0] & kRoundedBit) != 0;
    Batch batch(count, values, errors);
    for (size_t i = 0; i < count; ++i)
      batch.increments[i] = changes == nullptr ? values[i] : -(*changes)[i];
    FindNoise(batch, codes[0]);
    if (!field_.noise.of_port.empty()) AddPortNoise(batch, codes[1]);
    if (Score(batch)) {
      for (size_t i = 0; i < count; ++i) {
        if (batch.scores[i] > 1 || batch.flips[i] > 0) TakeOddCell(batch, i);
      }
    }
    for (size_t i = 0; changes != nullptr && i < count; ++i) {
      // Smaller increments stall in a coarser type, and larger ones are for the other tests.
      const double size = std::abs(batch.increments[i]);
      if (size < kManyRoundings * kManyRoundings * batch.noise[i] && size >= 2 * batch.noise[i] &&
          batch.flips[i] == 0)
        TakeUpdate(errors[i] / batch.noise[i], batch.increments[i] / batch.noise[i]);
    }
    position_ += count;
  }

  Excess excess;
  Fit fit;

 private:
  // The loops over it have no branch, so that they are vectorised. Truth values are 0 or 1.
  struct Batch {
    Batch(size_t cells, const Numbers& given, const Numbers& off_by)
        : count(cells), values(given), errors(off_by) {}

    size_t count;
    const Numbers& values;
    const Numbers& errors;
    Numbers increments;
    Numbers noise;
    Numbers steady;  // The noise without jumps.
    Numbers flips;
    Numbers counts;  // It moved in a twin or in the port.
    Numbers scores;  // The error in units of noise.
  };

  void FindNoise(Batch& batch, const Codes& codes) {
    const double growth = field_.noise.growth;
    const double epsilon = epsilon_;
    const double size_of_zero = field_.size_of_zero;
    // Never a subnormal, with which the processor is slow.
    const double least = std::max(epsilon * field_.precision.min_normal, DBL_MIN);
    const double small_size = field_.small_size;
    const double of_small = std::max(least, field_.noise_of_small);
    for (size_t i = 0; i < batch.count; ++i) {
      batch.noise[i] = NoiseOf(codes[i]) * growth;
      batch.flips[i] = (codes[i] & kFlipBit) >> 1U;
    }
    double moved = excess.largest_moved;
#pragma omp simd reduction(max : moved)
    for (size_t i = 0; i < batch.count; ++i) {
      const double noise = batch.noise[i];
      const double size =
          Larger(std::abs(batch.values[i]), std::abs(batch.values[i] - batch.increments[i]));
      const double ulp = Larger(epsilon * (size + noise == 0 ? size_of_zero : size),
                                size < small_size ? of_small : least);
      moved = Larger(moved, noise > 0 ? size : 0);
      batch.counts[i] = noise + std::abs(batch.errors[i]) > 0 ? 1 : 0;
      batch.noise[i] = Larger(noise, ulp);
      batch.steady[i] = batch.flips[i] == 0 ? batch.noise[i] : ulp;
    }
    excess.largest_moved = moved;
  }

  void AddPortNoise(Batch& batch, const Codes& codes) const {
    for (size_t i = 0; i < batch.count; ++i) {
      if (NoiseOf(codes[i]) <= batch.noise[i]) continue;
      const double most =
          std::max(kPortExcuse * batch.noise[i], batch.values[i] == 0 ? field_.largest_residue : 0);
      const bool flips =
          (codes[i] & kFlipBit) != 0 ||
          ((codes[i] & kJumpBit) != 0 && NoiseOf(codes[i]) > kSubtraction * batch.noise[i]);
      batch.flips[i] = flips ? 1 : 0;
      batch.noise[i] = flips ? NoiseOf(codes[i]) : std::min(NoiseOf(codes[i]), most);
    }
  }

  // Whether some cell stands out or flips.
  bool Score(Batch& batch) {
    // An integer may be off by twice what a twin was, and else by nothing.
    for (size_t i = 0; epsilon_ == 0 && i < batch.count; ++i)
      batch.noise[i] = std::max(2 * batch.noise[i], 0.5) / kChance;
    const double unit = unit_;
    const double dead_share = dead_share_;
    // Subnormals may be flushed to zero, except those of float16, which are ordinary numbers.
    const double min_normal = std::min<double>(field_.precision.min_normal, FLT_MIN);
    double cells = 0;
    double updated = 0;
    double plain = 0;
    double by_value = 0;
    double by_increment = 0;
    double sizes = 0;
    double squares = 0;
    double loose = 0;
    double lost = 0;
    double largest_lost = excess.largest_lost;
    double flips = 0;
    const double rival = epsilon_ == 0 ? HUGE_VAL : 0;
    double anywhere = excess.hidden_anywhere;
    double worst = 0;
    double steady = excess.largest_steady;
    double hidden = excess.hidden;
#pragma omp simd reduction(+ : cells, updated, plain, by_value, by_increment, sizes, squares, \
                               loose, lost)                                                   \
    reduction(max : worst, steady, hidden, anywhere, largest_lost, flips)
    for (size_t i = 0; i < batch.count; ++i) {
      const double value = batch.values[i];
      const double increment = batch.increments[i];
      const double error = std::abs(batch.errors[i]);
      const double dead = dead_share * std::abs(increment);
      const double scored = error < min_normal ? 0 : Larger(error - dead, 0);
      const double score = scored / (unit * batch.noise[i]);
      const double counts = batch.counts[i] * (1 - batch.flips[i]);
      const double clipped = counts * std::copysign(score < kClip ? score : kClip, batch.errors[i]);
      batch.scores[i] = score;
      cells += counts;
      updated += increment != 0 ? counts : 0;
      plain += clipped;
      by_value += clipped * std::copysign(value != 0 ? 1.0 : 0.0, value);
      by_increment += clipped * std::copysign(increment != 0 ? 1.0 : 0.0, increment);
      sizes += std::abs(clipped);
      squares += clipped * clipped;
      const double limit = batch.counts[i] * (dead + (kFewRoundings * unit * batch.noise[i]));
      const bool is_lost = Larger(limit, error / kRival) > std::abs(value);
      loose += Larger(batch.flips[i], is_lost ? 1 : 0);
      anywhere = Larger(anywhere, limit);
      worst = Larger(worst, score);
      steady = Larger(steady, score <= kFewRoundings ? counts * error : 0);
      hidden = Larger(hidden, is_lost ? 0 : counts * limit);
      const double reach =
          Larger(Larger(error / kRival, rival), kFewRoundings * unit * batch.noise[i]);
      const double passed = score <= kFewRoundings ? error : 0;
      const double lost_error = reach > std::abs(value) ? passed : 0;
      lost += lost_error > 0 ? 1 : 0;
      largest_lost = Larger(largest_lost, lost_error);
      flips = Larger(flips, batch.flips[i]);
    }
    excess.trend.Merge(
        {{{{cells, plain, squares}, {cells, by_value, squares}, {updated, by_increment, squares}}},
         {cells, sizes, squares}});
    excess.worst = std::max(excess.worst, worst / kFewRoundings);
    excess.largest_steady = steady;
    excess.hidden = hidden;
    excess.hidden_anywhere = anywhere;
    excess.loose += static_cast<uint64_t>(loose);
    excess.lost += static_cast<uint64_t>(lost);
    excess.largest_lost = largest_lost;
    return flips > 0 || worst > 1;
  }

  void TakeOddCell(const Batch& batch, size_t i) {
    const double score = batch.scores[i];
    const double error = std::abs(batch.errors[i]);
    const double value = batch.values[i];
    if (score > 1) Note(score, error, value);
    if (score > kSubtraction && batch.flips[i] == 0) Crowd(position_ + i, score);
    if (score > kFewRoundings || error == 0) return;
    const double dead = dead_share_ * std::abs(batch.increments[i]);
    if (batch.flips[i] > 0 && error > dead + (kFewRoundings * unit_ * batch.steady[i])) {
      ++excess.flips;
      excess.largest_flip = std::max(excess.largest_flip, error);
    }
  }

  void Note(double z, double error, double value) {
    double beyond = 1;
    for (auto& [count, least, share, listed] : excess.outliers) {
      if (z <= beyond) break;
      least = std::min(least, error);
      share = std::min(share, error / std::abs(value));
      if (++count <= Excess::Outliers::kMostListed) listed.emplace_back(std::abs(value), error);
      beyond *= kSubtraction;
    }
  }

  void Crowd(uint64_t position, double z) {
    std::shift_left(latest_.begin(), latest_.end(), 1);
    latest_.back() = {position, z};
    if (latest_.front().second == 0 || position - latest_.front().first >= kEnoughCells) return;
    const double least = std::ranges::min(latest_, {}, &Cell::second).second;
    excess.crowd = std::max(excess.crowd, least / kSubtraction);
  }

  void TakeUpdate(double error, double x) {
    const double y = std::clamp(error, -kManyRoundings, kManyRoundings);
    Add(fit.x, x);
    Add(fit.y, y);
    fit.products += x * y;
    fit.kinds |=
        uint64_t{1} << (static_cast<uint64_t>(static_cast<int64_t>(x * kSubtraction / unit_)) % 64);
  }

  using Cell = std::pair<uint64_t, double>;

  const NoisyField& field_;
  double epsilon_;
  double unit_;
  double dead_share_;
  uint64_t position_ = 0;
  std::array<Cell, 4> latest_{};  // That stand out.
};

void Merge(Excess& all, const Excess& part) {
  for (const auto member : {&Excess::worst, &Excess::crowd, &Excess::largest_lost,
                            &Excess::largest_flip, &Excess::largest_steady, &Excess::largest_moved,
                            &Excess::hidden, &Excess::hidden_anywhere}) {
    all.*member = std::max(all.*member, part.*member);
  }
  all.trend.Merge(part.trend);
  all.flips += part.flips;
  all.lost += part.lost;
  all.loose += part.loose;
  all.was_rounded = all.was_rounded || part.was_rounded;
  for (size_t i = 0; i < all.outliers.size(); ++i) all.outliers[i].Merge(part.outliers[i]);
}

}  // namespace

void DecodeErrors(const CellFormat& format, const std::byte* first, const std::byte* second,
                  size_t count, Numbers& values, Numbers& errors) {
  const auto is_plain = [](ElementType type) { return IsFloating(type) && !IsComplex(type); };
  if (is_plain(format.reference_type) && is_plain(format.run_type) && !format.reference_fill) {
    ToDoubles(format.reference_type, first, count, values.data());
    ToDoubles(format.run_type, second, count, errors.data());
    RunWithWideVectors([&] {
      for (size_t i = 0; i < count; ++i) {
        const double error = errors[i] - values[i];
        const bool is_finite = Larger(std::abs(values[i]), std::abs(errors[i])) < HUGE_VAL;
        errors[i] = is_finite ? error : 0;
        values[i] = is_finite ? values[i] : 0;
      }
    });
    return;
  }
  std::array<CellPair, kCellBatch> cells;
  DecodeCells(format, first, second, std::span(cells).first(count));
  for (size_t i = 0; i < count; ++i) {
    values[i] = std::copysign(cells[i].magnitude, cells[i].reference);
    errors[i] = std::copysign(cells[i].error, cells[i].run - cells[i].reference);
  }
}

void Excess::Outliers::Merge(const Outliers& other) {
  count += other.count;
  least_error = std::min(least_error, other.least_error);
  least_share = std::min(least_share, other.least_share);
  if (count <= kMostListed) listed.insert(listed.end(), other.listed.begin(), other.listed.end());
}

double Tally::SureMean() const {
  if (count < kEnoughCells) return 0;
  const double mean = sum / count;
  return std::abs(mean) -
         (kSigmas * std::sqrt(std::max((squares / count) - (mean * mean), 0.0) / count));
}

void Trend::Merge(const Trend& other) {
  for (size_t i = 0; i < signed_errors.size(); ++i) signed_errors[i].Merge(other.signed_errors[i]);
  sizes.Merge(other.sizes);
}

double Trend::Bias() const {
  return std::ranges::max(signed_errors, {}, &Tally::SureMean).SureMean() / kSharedRounding;
}

double Trend::Level() const { return sizes.SureMean() / (kSubtraction / 2); }

Excess MeasureExcess(const NoisyField& field) {
  const ArrayPair& arrays = field.arrays;
  std::vector<ArrayView> views = {arrays.reference, arrays.run,
                                  field.before.value_or(arrays.reference)};
  views.insert(views.end(), field.noise.maps.begin(), field.noise.maps.end());
  views.insert(views.end(), field.noise.of_port.begin(), field.noise.of_port.end());
  if (!field.before) views.erase(views.begin() + 2);
  for (ArrayView& view : views) view = ArrayPair{view, view, {}, arrays.halo}.Interior().run;
  const size_t first_map = field.before ? 3 : 2;
  const CellFormat update{arrays.reference.type, views[2].type, arrays.format.reference_fill,
                          arrays.format.reference_fill};
  const TileScan scan(views, TileScan::kSlowVisitor);
  std::vector<ExcessMeter> meters(scan.parts(), ExcessMeter(field));
  const auto visit = [&](size_t part, const Tile& tile) {
    std::array<Numbers, 3> numbers;
    auto& [values, errors, changes] = numbers;
    std::array<Codes, 2> codes{};
    for (size_t at = 0; at < tile.cells; at += kCellBatch) {
      const size_t count = std::min(kCellBatch, tile.cells - at);
      const auto cells = [&](size_t view) {
        return tile.data[view] + (at * SizeOf(views[view].type));
      };
      if (field.before) DecodeErrors(update, cells(0), cells(2), count, values, changes);
      DecodeErrors(arrays.format, cells(0), cells(1), count, values, errors);
      codes = {};
      for (size_t view = first_map; view < views.size(); ++view) {
        auto& largest = codes[view >= first_map + field.noise.maps.size()];
        const auto* own = reinterpret_cast<const NoiseCode*>(cells(view));
        for (size_t i = 0; i < count; ++i) {
          largest[i] =
              std::max(largest[i], own[i]) | ((largest[i] | own[i]) & (kFlipBit | kJumpBit));
        }
      }
      meters[part].Take(count, values, errors, field.before ? &changes : nullptr, codes);
    }
  };
  scan.Run([&](size_t part, const Tile& tile) { RunWithWideVectors([&] { visit(part, tile); }); });
  Excess all;
  Fit fit;
  for (const ExcessMeter& meter : meters) {
    Merge(all, meter.excess);
    fit.Merge(meter.fit);
  }
  all.slope = fit.SureSlope() / std::sqrt(field.precision.epsilon);
  return all;
}

}  // namespace stagescope
