#include "verdict/noise_map.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/nudge.hpp"
#include "verdict/constants.hpp"

namespace stagescope {
namespace {

// To half a binade.
NoiseCode CodeOf(double noise) {
  constexpr uint64_t kStep = uint64_t{1} << 51U;
  const auto bits = std::bit_cast<uint64_t>(std::min(noise, 0x1p1000));
  return static_cast<NoiseCode>((bits + (kStep / 2)) / kStep * kStep >> 48U);
}

// Calls `visit(part, cell, value, first, second)` for each scalar, with how far each twin moved it.
template <class Visit>
void ForEachMove(const TwinnedField& field, const TileScan& scan, Visit visit) {
  const ElementType type = field.original.type;
  const size_t parts = ComponentCount(type);
  const double fill = field.fill ? field.fill->Real() : NAN;
  scan.Run([&](size_t part, const Tile& tile) {
    std::array<std::array<double, 2 * kCellBatch>, 3> numbers;
    for (size_t at = 0; at < tile.cells; at += kCellBatch) {
      const size_t count = std::min(kCellBatch, tile.cells - at) * parts;
      for (size_t side = 0; side < numbers.size(); ++side) {
        ToDoubles(ComponentType(type), tile.data[side] + (at * SizeOf(type)), count,
                  numbers[side].data());
      }
      for (size_t i = 0; i < count; ++i) {
        const double value = numbers[0][i];
        const auto move = [&](double twin) {
          return std::isfinite(twin - value) && twin != fill && value != fill ? twin - value : 0;
        };
        const double first = move(numbers[1][i]);
        const double second = move(numbers[2][i]);
        if (first != 0 || second != 0)
          visit(part, tile.first + at + (i >> (parts - 1)), std::abs(value), first, second);
      }
    }
  });
}

TileScan ScanOf(const TwinnedField& field, const TwinPair& pair) {
  return TileScan(
      {field.original, pair.first.value_or(field.original), pair.second.value_or(field.original)});
}

// A jump is known to its full size, so it gets no room for chance.
NoiseCode FlipCode(double jump, double size) {
  return CodeOf(jump < kRival * size ? jump * kSubtraction / kChance : jump) | kFlipBit;
}

void AddNudges(const TwinnedField& field, const TwinPair& pair, std::span<NoiseCode> codes) {
  const double epsilon = field.precision.epsilon;
  ForEachMove(field, ScanOf(field, pair),
              [&](size_t /*part*/, uint64_t cell, double size, double plus, double minus) {
                const double least = std::min(std::abs(plus), std::abs(minus));
                const double most = std::max(std::abs(plus), std::abs(minus));
                NoiseCode code = CodeOf(
                    std::max(std::abs(plus - minus) / (2 * kTwinUlps), std::abs(plus + minus) / 2));
                if (most > kFewRoundings * kManyRoundings * std::max(least, epsilon * size))
                  code = FlipCode(most, size);
                if (epsilon == 0) code = CodeOf(most) | kFlipBit;
                codes[cell] = std::max(codes[cell], code);
              });
}

// Whether it moved any cell.
bool AddRoundings(const TwinnedField& field, const TwinPair& pair, std::span<NoiseCode> codes) {
  const Precision own = PrecisionOf(field.original.type);
  const double epsilon = own.arithmetic_epsilon();
  const double half_the_digits = std::sqrt(own.epsilon);
  const TileScan scan = ScanOf(field, pair);
  struct Survey {
    uint64_t moved = 0;
    uint64_t jumped = 0;
    double sum = 0;
  };
  std::vector<Survey> surveys(scan.parts() + 1);
  ForEachMove(field, scan, [&](size_t part, uint64_t cell, double size, double up, double down) {
    const double most = std::max(std::abs(up), std::abs(down));
    ++surveys[part].moved;
    surveys[part].sum += most;
    // Whole steps, where the nudges made none.
    surveys[part].jumped +=
        epsilon == 0
            ? codes[cell] == 0
            : most * half_the_digits > std::max(NoiseOf(codes[cell]), own.epsilon * size) &&
                  most > half_the_digits * field.scale / kManyRoundings;
  });
  Survey all;
  for (const auto& [moved, jumped, sum] : surveys)
    all = {all.moved + moved, all.jumped + jumped, all.sum + sum};
  // rint and its like obey the mode, and then the twin is another program.
  const auto cells = static_cast<double>(codes.size());
  if (all.moved == 0 || (field.has_inputs && all.jumped >= kEnoughCells &&
                         static_cast<double>(all.jumped) > kRival * cells)) {
    return false;
  }
  // Rounding grows in step with epsilon, unless a part of the stage is coarse already.
  double growth = epsilon == 0 ? 1 : field.precision.arithmetic_epsilon() / epsilon;
  if (growth * all.sum / cells > field.scale / kManyRoundings) growth = 1;
  ForEachMove(
      field, scan, [&](size_t /*part*/, uint64_t cell, double size, double up, double down) {
        const double least = std::min(std::abs(up), std::abs(down));
        const double most = std::max(std::abs(up), std::abs(down));
        double noise =
            growth * std::max(std::abs(up + down), std::abs(up - down) / kOneWayRounding);
        if (field.is_of_port) {
          // A fused a * b - a * b leaves a residue, where the reference has 0 however it rounds.
          const double residue =
              size < kFewRoundings * noise ? PeakLimit(own.epsilon) * field.scale : 0;
          noise = std::min(noise, std::max(residue, kPortExcuse * std::max(NoiseOf(codes[cell]),
                                                                           own.epsilon * size)));
        }
        NoiseCode code = CodeOf(noise);
        if (!field.is_of_port && most > half_the_digits * size && most < kRival * size &&
            most > kFewRoundings * kManyRoundings * std::max(least, own.epsilon * size) &&
            least > 0)
          code = FlipCode(most, size);
        if (epsilon == 0) code = CodeOf(most) | kFlipBit;
        codes[cell] = std::max(codes[cell], code);
      });
  return true;
}

// A coarser port can have branches that fall either way on a residue which the reference's twins
// are too exact to make. Unlike lost precision, they make large jumps.
void AddJumps(const TwinnedField& field, const TwinPair& pair, std::span<NoiseCode> codes) {
  const double least = std::max(kJump, kManyRoundings * field.precision.epsilon);
  ForEachMove(field, ScanOf(field, pair),
              [&](size_t /*part*/, uint64_t cell, double size, double first, double second) {
                const double most = std::max(std::abs(first), std::abs(second));
                const auto code = static_cast<NoiseCode>(FlipCode(most, size) ^ kFlipBit);
                // A smooth response is opposite in the two twins.
                const bool is_smooth = first * second < 0 &&
                                       std::min(std::abs(first), std::abs(second)) > kRival * most;
                if (most > least * size && !is_smooth)
                  codes[cell] = std::max(codes[cell], code) | kJumpBit;
              });
}

// A short array may be a list of unlike quantities, such as rates of reactions. A cell that the
// twins show to be steady then takes little from far larger neighbours.
constexpr size_t kLongestList = 1024;
void KeepSmallCellsSharp(const TwinnedField& field, std::span<const NoiseCode> unpooled,
                         std::span<NoiseCode> codes) {
  for (const TwinPair& pair : field.pairs) {
    if (!pair.first && !pair.second) continue;
    ForEachMove(
        field, ScanOf(field, pair),
        [&](size_t /*part*/, uint64_t cell, double size, double /*first*/, double /*second*/) {
          const double steady = kManyRoundings * field.precision.epsilon * size;
          const double own = NoiseOf(unpooled[cell]);
          if (own > 0 && own <= steady && (codes[cell] & kFlipBit) == 0)
            codes[cell] = std::min(codes[cell], CodeOf(kManyRoundings * steady));
        });
  }
}

// The larger of the two in the middle.
void LowerToMedians(const std::array<const NoiseCode*, 4>& rows, size_t count, NoiseCode* least) {
  const auto& [a, b, c, d] = rows;
  for (size_t i = 0; i < count; ++i) {
    const NoiseCode lower = std::max(std::min(a[i], b[i]), std::min(c[i], d[i]));
    const NoiseCode upper = std::min(std::max(a[i], b[i]), std::max(c[i], d[i]));
    least[i] = std::min(least[i], std::max(lower, upper));
  }
}

}  // namespace

void PoolNoise(const Shape& shape, Order order, std::span<NoiseCode> codes) {
  constexpr size_t kWindow = 5;
  const Shape strides = DenseStrides(shape, order);
  std::vector<NoiseCode> least;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto extent = static_cast<size_t>(shape[axis]);
    const auto stride = static_cast<size_t>(strides[axis]);
    if (extent < kWindow) continue;
    least.resize(codes.size(), 0xFFFF);
    for (size_t block = 0; block < codes.size(); block += extent * stride) {
      // The layers away from the ends are one run.
      for (size_t at = 0, layers = 1; at < extent; at += layers) {
        layers = at == 2 ? extent - 4 : 1;
        const size_t start = std::min(at - std::min<size_t>(at, 2), extent - kWindow);
        std::array<const NoiseCode*, 4> rows{};
        for (size_t i = 0; i < rows.size(); ++i)
          rows[i] = &codes[block + ((start + i + (start + i >= at)) * stride)];
        LowerToMedians(rows, layers * stride, &least[block + (at * stride)]);
      }
    }
  }
  for (size_t i = 0; i < least.size(); ++i) codes[i] = std::max(codes[i], least[i]);
}

void MeasureNoise(const TwinnedField& field, std::span<NoiseCode> codes) {
  std::ranges::fill(codes, NoiseCode{0});
  NoiseCode marks = kMeasuredBit;
  for (const bool rounds : {false, true}) {
    for (const TwinPair& pair : field.pairs) {
      if (pair.rounds != rounds || (pair.seeks_flips && IsFloating(field.original.type)) ||
          (!pair.first && !pair.second))
        continue;
      if (!rounds) AddNudges(field, pair, codes);
      if (rounds && AddRoundings(field, pair, codes)) marks |= kRoundedBit;
    }
  }
  const std::vector<NoiseCode> unpooled(codes.begin(),
                                        codes.size() <= kLongestList ? codes.end() : codes.begin());
  if (IsFloating(field.original.type)) PoolNoise(field.original.shape, field.order, codes);
  if (IsFloating(field.original.type) && !unpooled.empty())
    KeepSmallCellsSharp(field, unpooled, codes);
  for (const TwinPair& pair : field.pairs) {
    if (field.is_of_port && IsFloating(field.original.type) && codes.size() >= kEnoughCells)
      AddJumps(field, pair, codes);
  }
  for (NoiseCode& code : codes) code |= marks;
}

}  // namespace stagescope
