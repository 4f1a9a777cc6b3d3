#include "verdict/excess.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "verdict/constants.hpp"
#include "verdict/noise_map.hpp"

namespace stagescope {
namespace {

// So that a few wild cells make no trend.
constexpr double kClip = kFewRoundings / 2;

using Numbers = std::array<double, kCellBatch>;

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

double Sign(double number) { return static_cast<double>((number > 0) - (number < 0)); }

// A complex number counts as its modulus, with the sign of its real part.
void Decode(const CellFormat& format, const std::byte* first, const std::byte* second, size_t count,
            Numbers& values, Numbers& errors) {
  const auto is_plain = [](ElementType type) { return IsFloating(type) && !IsComplex(type); };
  if (is_plain(format.reference_type) && is_plain(format.run_type) && !format.reference_fill) {
    ToDoubles(format.reference_type, first, count, values.data());
    ToDoubles(format.run_type, second, count, errors.data());
    for (size_t i = 0; i < count; ++i) {
      const bool is_finite = std::isfinite(values[i]) && std::isfinite(errors[i]);
      errors[i] = is_finite ? errors[i] - values[i] : 0;
      values[i] = is_finite ? values[i] : 0;
    }
    return;
  }
  std::array<CellPair, kCellBatch> cells;
  DecodeCells(format, first, second, std::span(cells).first(count));
  for (size_t i = 0; i < count; ++i) {
    values[i] = std::copysign(cells[i].magnitude, cells[i].reference);
    errors[i] = std::copysign(cells[i].error, cells[i].run - cells[i].reference);
  }
}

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

  void Take(size_t count, const Numbers& values, const Numbers& errors, const Numbers* changes,
            const NoiseCode* codes, const NoiseCode* of_port) {
    excess.was_rounded = excess.was_rounded || (codes[0] & kRoundedBit) != 0;
    for (size_t i = 0; i < count; ++i) {
      const double increment = changes == nullptr ? values[i] : -(*changes)[i];
      const double size = std::max(std::abs(values[i]), std::abs(values[i] - increment));
      double noise = NoiseOf(codes[i]) * field_.noise.growth;
      if (noise == 0 && errors[i] == 0) continue;
      if (noise > 0) excess.largest_moved = std::max(excess.largest_moved, size);
      bool is_flip = (codes[i] & kFlipBit) != 0;
      const double floor = size == 0 && noise == 0 ? field_.size_of_zero : size;
      noise = std::max(noise, epsilon_ * std::max(floor, field_.precision.min_normal));
      steady_noise_ = is_flip ? epsilon_ * size : noise;
      if (NoiseOf(of_port[i]) > noise) {
        is_flip = (of_port[i] & kFlipBit) != 0;
        noise = std::min(NoiseOf(of_port[i]), is_flip ? HUGE_VAL : kPortExcuse * noise);
      }
      if (epsilon_ == 0) noise = std::max(2 * noise, 0.5) / kChance;
      TakeCell(values[i], errors[i], increment, noise, is_flip);
      if (changes != nullptr && !is_flip) TakeUpdate(errors[i], increment, noise);
      position_ += 1;
    }
  }

  Excess excess;
  Fit fit;

 private:
  void TakeCell(double value, double error, double increment, double noise, bool is_flip) {
    const double size = std::abs(error);
    const double dead = dead_share_ * std::abs(increment);
    const bool is_flushed = size < field_.precision.min_normal && (value == 0 || value == -error);
    const double z = is_flushed ? 0 : std::max(size - dead, 0.0) / (unit_ * noise);
    excess.worst = std::max(excess.worst, z / kFewRoundings);
    if (size > kRival * std::abs(value) || (epsilon_ == 0 && size > 0)) {
      ++excess.lost;
      excess.largest_lost = std::max(excess.largest_lost, size);
    }
    if (z > 1) Note(z, size, value);
    if (is_flip) {
      if (size <= dead + (kFewRoundings * unit_ * steady_noise_) && epsilon_ > 0) return;
      excess.flips += z <= kFewRoundings && size > 0;
      if (z <= kFewRoundings) excess.largest_flip = std::max(excess.largest_flip, size);
      return;
    }
    if (z <= kFewRoundings) excess.largest_steady = std::max(excess.largest_steady, size);
    if (noise < kRival * std::abs(value))
      excess.hidden = std::max(excess.hidden, dead + (kFewRoundings * unit_ * noise));
    if (z > kSubtraction) Crowd(z);
    const double clipped = std::copysign(std::min(z, kClip), error);
    auto& [plain, by_value, by_increment] = excess.trend.signed_errors;
    Add(plain, clipped);
    Add(by_value, clipped * Sign(value));
    if (increment != 0) Add(by_increment, clipped * Sign(increment));
    Add(excess.trend.sizes, std::abs(clipped));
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

  void Crowd(double z) {
    std::shift_left(latest_.begin(), latest_.end(), 1);
    latest_.back() = {position_, z};
    if (latest_.front().second == 0 || position_ - latest_.front().first >= kEnoughCells) return;
    const double least = std::ranges::min(latest_, {}, &Cell::second).second;
    excess.crowd = std::max(excess.crowd, least / kSubtraction);
  }

  // Smaller increments stall in a coarser type, and larger ones are for the other tests.
  void TakeUpdate(double error, double increment, double noise) {
    const double x = increment / noise;
    if (std::abs(x) < 2 || std::abs(x) > kManyRoundings * kManyRoundings) return;
    const double y = std::clamp(error / noise, -kManyRoundings, kManyRoundings);
    Add(fit.x, x);
    Add(fit.y, y);
    fit.products += x * y;
    fit.kinds |= uint64_t{1} << (static_cast<uint64_t>(static_cast<int64_t>(x)) % 64);
  }

  using Cell = std::pair<uint64_t, double>;

  const NoisyField& field_;
  double epsilon_;
  double unit_;
  double dead_share_;
  double steady_noise_ = 0;  // Of the cell at hand, without its jumps.
  uint64_t position_ = 0;
  std::array<Cell, 4> latest_{};  // That stand out.
};

void Merge(Excess& all, const Excess& part) {
  for (const auto member : {&Excess::worst, &Excess::crowd, &Excess::largest_lost, &Excess::largest_flip, &Excess::largest_steady,
                            &Excess::largest_moved, &Excess::hidden}) {
    all.*member = std::max(all.*member, part.*member);
  }
  all.trend.Merge(part.trend);
  all.flips += part.flips;
  all.lost += part.lost;
  all.was_rounded = all.was_rounded || part.was_rounded;
  for (size_t i = 0; i < all.outliers.size(); ++i) all.outliers[i].Merge(part.outliers[i]);
}

}  // namespace

void Excess::Outliers::Merge(const Outliers& other) {
  count += other.count;
  least_error = std::min(least_error, other.least_error);
  least_share = std::min(least_share, other.least_share);
  if (count <= kMostListed) listed.insert(listed.end(), other.listed.begin(), other.listed.end());
}

double Tally::SureMean() const {
  if (count < kEnoughCells) return 0;
  const double mean = sum / count;
  return std::abs(mean) - (kSigmas * std::sqrt(std::max((squares / count) - (mean * mean), 0.0) / count));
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
  const TileScan scan(views);
  std::vector<ExcessMeter> meters(scan.parts(), ExcessMeter(field));
  scan.Run([&](size_t part, const Tile& tile) {
    std::array<Numbers, 3> numbers;
    auto& [values, errors, changes] = numbers;
    std::array<std::array<NoiseCode, kCellBatch>, 2> codes{};
    for (size_t at = 0; at < tile.cells; at += kCellBatch) {
      const size_t count = std::min(kCellBatch, tile.cells - at);
      const auto cells = [&](size_t view) { return tile.data[view] + (at * SizeOf(views[view].type)); };
      const auto map = [&](size_t view) { return reinterpret_cast<const NoiseCode*>(cells(view)); };
      if (field.before) Decode(update, cells(0), cells(2), count, values, changes);
      Decode(arrays.format, cells(0), cells(1), count, values, errors);
      codes = {};
      for (size_t view = first_map; view < views.size(); ++view) {
        auto& largest = codes[view >= first_map + field.noise.maps.size()];
        for (size_t i = 0; i < count; ++i)
          largest[i] = std::max(largest[i], map(view)[i]) | ((largest[i] | map(view)[i]) & kFlipBit);
      }
      meters[part].Take(count, values, errors, field.before ? &changes : nullptr, codes[0].data(),
                        codes[1].data());
    }
  });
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
