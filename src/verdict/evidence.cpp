#include "verdict/evidence.hpp"

#include <bit>
#include <cmath>
#include <map>

#include "compare/cell_scan.hpp"
#include "verdict/constants.hpp"

namespace stagescope {
namespace {

constexpr int64_t kSampleCells = 4096;

// By the binade of the error, since the largest is not known before the end.
struct TextureSums {
  struct Signs {
    int64_t cells = 0;
    int64_t plain = 0;
    int64_t by_value = 0;
  };
  std::map<int, Signs> signs;
  double largest = 0;
  double squares = 0;
  double neighbour_products = 0;

  void Merge(const TextureSums& other) {
    for (const auto& [binade, some] : other.signs) {
      Signs& own = signs[binade];
      own = {own.cells + some.cells, own.plain + some.plain, own.by_value + some.by_value};
    }
    largest = std::max(largest, other.largest);
    squares += other.squares;
    neighbour_products += other.neighbour_products;
  }
};

struct Largest {
  double value = 0;
  void Merge(const Largest& other) { value = std::max(value, other.value); }
};

// The real parts along one axis, at `fraction` of the way along each of the others.
std::vector<double> ReadLine(ArrayView view, size_t along, double fraction) {
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t count = axis == along ? std::min(view.shape[axis], kSampleCells) : 1;
    const auto start =
        static_cast<int64_t>(fraction * static_cast<double>(view.shape[axis] - count));
    view = view.Sliced(axis, start, count);
  }
  const size_t parts = ComponentCount(view.type);
  Buffer buffer;
  std::byte* bytes = buffer.Reserve(view.cells() * SizeOf(view.type));
  view.CopyTo(bytes, Order::kRowMajor);
  std::vector<double> line(view.cells() * parts);
  ToDoubles(ComponentType(view.type), bytes, line.size(), line.data());
  for (size_t i = 0; i < view.cells(); ++i) line[i] = line[i * parts];
  line.resize(view.cells());
  return line;
}

// A few lines along each axis.
std::vector<std::vector<double>> SampleLines(const ArrayPair& arrays) {
  const ArrayView view = arrays.Interior().reference;
  std::vector<std::vector<double>> lines;
  for (size_t axis = 0; axis < view.shape.size() && view.cells() > 0; ++axis) {
    const bool whole =
        view.cells() == static_cast<uint64_t>(std::min(view.shape[axis], kSampleCells));
    for (const double fraction : {0.5, 0.19, 0.77}) {
      lines.push_back(ReadLine(view, axis, fraction));
      if (whole) break;
    }
  }
  return lines;
}

}  // namespace

Texture MeasureTexture(const ArrayPair& arrays, const ErrorStats& stats, double least_size) {
  const auto visit = [&](TextureSums& sums, const CellBatch<1>& batch) {
    double last = 0;
    const CellPair* before = nullptr;
    for (const CellPair& cell : batch.cells[0]) {
      const double share = std::min(cell.error / std::max(cell.magnitude, least_size), 0x1p400);
      const double error = std::copysign(share, cell.run - cell.reference);
      sums.squares += share * share;
      // Equal values have equal rounding, so they say nothing about it.
      const bool is_repeat =
          before != nullptr && before->reference == cell.reference && before->run == cell.run;
      if (!is_repeat) sums.neighbour_products += error * last;
      last = error;
      before = &cell;
      if (share * 2 * kFewRoundings <= sums.largest || share == 0) continue;
      sums.largest = std::max(sums.largest, share);
      TextureSums::Signs& signs = sums.signs[std::ilogb(share)];
      ++signs.cells;
      signs.plain += error > 0 ? 1 : -1;
      if (cell.reference != 0) signs.by_value += (error > 0) == (cell.reference > 0) ? 1 : -1;
    }
  };
  const auto sums =
      ScanCells<TextureSums, 1>({&arrays}, Region::kInterior, {}, visit, arrays.UnequalTiles());
  TextureSums::Signs near;
  for (const auto& [binade, some] : sums.signs) {
    if (std::ldexp(kFewRoundings, binade) > sums.largest)
      near = {near.cells + some.cells, near.plain + some.plain, near.by_value + some.by_value};
  }
  const auto cells = static_cast<uint64_t>(near.cells);
  const auto agree = [&](int64_t signs) {
    return cells >= kEnoughCells &&
           static_cast<double>(std::abs(signs)) > kOneWay * static_cast<double>(cells);
  };
  return {sums.largest,
          std::sqrt(sums.squares / static_cast<double>(std::max<uint64_t>(stats.compared, 1))),
          cells,
          agree(near.plain),
          agree(near.by_value),
          cells >= kEnoughCells && sums.neighbour_products > sums.squares / 2};
}

Sample SampleOf(const ArrayPair& arrays, double scale) {
  const auto median = [](std::vector<double>& numbers) {
    const auto middle = numbers.begin() + std::ssize(numbers) / 2;
    std::ranges::nth_element(numbers, middle);
    return numbers.empty() ? 0 : *middle;
  };
  const TypeTraits& type = Traits(arrays.reference.type);
  std::vector<double> sizes;
  double curvature = 0;
  double range = 0;
  uint64_t bits = 0;
  for (auto& line : SampleLines(arrays)) {
    std::erase_if(line, [](double value) { return !std::isfinite(value); });
    // The median, since boundary conditions and fill leave a few sharp steps in smooth data.
    std::vector<double> bends;
    for (size_t i = 0; i < line.size(); ++i) {
      if (i >= 2) bends.push_back(std::abs(line[i] - (2 * line[i - 1]) + line[i - 2]));
      if (line[i] != 0 && std::abs(line[i]) < kOneWay * scale) sizes.push_back(std::abs(line[i]));
      bits |= std::bit_cast<uint64_t>(line[i]);
      range = std::max(range, std::abs(line[i] - line[0]));
    }
    if (bends.size() >= kEnoughCells / 2) curvature = std::max(curvature, median(bends));
  }
  const bool is_linear = curvature <= kSubtraction * type.epsilon * scale;
  const bool is_exact = arrays.reference.cells() >= kEnoughCells &&
                        std::ldexp(1, std::countr_zero(bits) - 52) >= kManyRoundings * type.epsilon;
  return {median(sizes), is_linear ? 0 : std::max(1.0, scale / curvature), is_exact ? range : 0};
}

bool HoldsWorstCellOf(const ArrayPair& source, const ArrayPair& arrays) {
  struct Worst {
    CellPair cell{};
    void Merge(const Worst& other) {
      if (other.cell.error > cell.error) cell = other.cell;
    }
  };
  const auto keep_worst = [](Worst& worst, const CellBatch<1>& batch) {
    worst.Merge({std::ranges::max(batch.cells[0], {}, &CellPair::error)});
  };
  const CellPair worst =
      ScanCells<Worst, 1>({&arrays}, Region::kInterior, {}, keep_worst, arrays.UnequalTiles()).cell;
  const auto keep_same = [&](Worst& same, const CellBatch<1>& batch) {
    for (const CellPair& cell : batch.cells[0]) {
      if (cell.reference == worst.reference && cell.run == worst.run) same.Merge({cell});
    }
  };
  return ScanCells<Worst, 1>({&source}, Region::kInterior, {}, keep_same, source.UnequalTiles())
             .cell.error > 0;
}

uint64_t CountFlippedComparisons(const ArrayPair& arrays) {
  constexpr size_t kMostCells = size_t{1} << 22U;
  struct Values {
    std::vector<std::pair<double, double>> pairs;
    void Merge(const Values& other) {
      pairs.insert(pairs.end(), other.pairs.begin(), other.pairs.end());
    }
  };
  const auto collect = [](Values& values, const CellBatch<1>& batch) {
    for (const CellPair& cell : batch.cells[0]) values.pairs.emplace_back(cell.reference, cell.run);
  };
  auto [pairs] = ScanCells<Values, 1>({&arrays}, Region::kInterior, {}, collect,
                                      [](uint64_t first, size_t) { return first < kMostCells; });
  std::ranges::sort(pairs);
  uint64_t flips = 0;
  for (size_t i = 0; i < pairs.size(); ++i) {
    const auto [reference, run] = pairs[i];
    flips += std::floor(2 * reference) != std::floor(2 * run);
    flips += i > 0 && (pairs[i - 1].first < reference) != (pairs[i - 1].second < run);
  }
  return flips;
}

bool IsNearTie(std::span<const ArrayPair> inputs, const Index& cell) {
  std::vector<std::pair<double, double>> values;
  for (const ArrayPair& input : inputs) {
    const double value = input.reference.At(cell).Real();
    values.emplace_back(value, kFewRoundings * std::abs(input.run.At(cell).Real() - value));
  }
  return std::ranges::any_of(values, [&](const auto& own) {
    const auto [value, reach] = own;
    const double step = std::pow(10, std::floor(std::log10(std::abs(value))) - 2);
    const auto is_near = [&](const auto& other) {
      return &other != &own && std::abs(other.first - own.first) <= own.second + other.second;
    };
    // In half precision every number is near one of three digits.
    return reach > 0 && (std::abs(value) <= reach || std::ranges::any_of(values, is_near) ||
                         (reach < step && std::abs(std::remainder(value, step)) <= reach));
  });
}

double LargestSkipped(const ArrayPair& before, const ArrayPair& after) {
  struct Errors {
    Largest skipped;
    Largest others;
    void Merge(const Errors& more) {
      skipped.Merge(more.skipped);
      others.Merge(more.others);
    }
  };
  const auto visit = [](Errors& errors, const CellBatch<2>& batch) {
    for (size_t i = 0; i < batch.cells[0].size(); ++i) {
      const CellPair& out = batch.cells[0][i];
      const CellPair& in = batch.cells[1][i];
      const bool is_skipped = out.run == in.run && out.run_imaginary == in.run_imaginary;
      (is_skipped ? errors.skipped : errors.others).Merge({out.error - (kSubtraction * in.error)});
    }
  };
  const auto [skipped, others] =
      ScanCells<Errors, 2>({&after, &before}, Region::kInterior, {}, visit);
  return skipped.value > kFewRoundings * others.value ? skipped.value : 0;
}

}  // namespace stagescope
