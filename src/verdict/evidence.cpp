#include "verdict/evidence.hpp"

#include <cmath>
#include <set>

#include "compare/cell_scan.hpp"

namespace stagescope {
namespace {

constexpr int64_t kSampleCells = 4096;

struct TextureSums {
  uint64_t cells = 0;
  uint64_t covered = 0;
  double error = 0;
  double size = 0;
  double error_squares = 0;
  double value_squares = 0;
  double products = 0;
  double neighbour_products = 0;

  void Merge(const TextureSums& other) {
    cells += other.cells;
    covered += other.covered;
    error += other.error;
    size += other.size;
    error_squares += other.error_squares;
    value_squares += other.value_squares;
    products += other.products;
    neighbour_products += other.neighbour_products;
  }
};

struct Largest {
  double value = 0;
  void Merge(const Largest& other) { value = std::max(value, other.value); }
};

struct IncrementSums {
  Increment result;
  uint64_t cells = 0;

  void Merge(const IncrementSums& other) {
    cells += other.cells;
    result.reference_rms += other.result.reference_rms;
    result.error_rms += other.result.error_rms;
    result.reference_max = std::max(result.reference_max, other.result.reference_max);
    result.error_max = std::max(result.error_max, other.result.error_max);
    result.largest_skipped = std::max(result.largest_skipped, other.result.largest_skipped);
    result.run_changed = result.run_changed || other.result.run_changed;
  }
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

bool ErrorTexture::is_proportional() const {
  return has_enough_cells() && std::abs(correlation) > 0.9;
}

bool ErrorTexture::looks_like_rounding() const {
  return has_enough_cells() && coverage >= 0.125 && std::abs(bias) < 0.75 && !is_proportional();
}

ErrorTexture MeasureTexture(const ArrayPair& arrays, const ErrorStats& stats) {
  const double scale = stats.reference_scale > 0 ? stats.reference_scale : 1;
  const auto visit = [&](TextureSums& sums, const CellBatch<1>& batch) {
    const auto add = [&](double reference, double run) {
      const double error = (run - reference) / stats.max_abs;
      const double value = reference / scale;
      sums.error += error;
      sums.size += std::abs(error);
      sums.error_squares += error * error;
      sums.value_squares += value * value;
      sums.products += error * value;
    };
    const CellPair* last = nullptr;
    for (const CellPair& cell : batch.cells[0]) {
      // Equal values have equal rounding, so they say nothing about it.
      if (last != nullptr && last->reference != cell.reference) {
        sums.neighbour_products += (cell.run - cell.reference) / stats.max_abs *
                                   ((last->run - last->reference) / stats.max_abs);
      }
      last = &cell;
      sums.cells += cell.kind == CellKind::kCompared;
      sums.covered += cell.error * 64 >= stats.max_abs;
      add(cell.reference, cell.run);
      if (IsComplex(arrays.run.type)) add(cell.reference_imaginary, cell.run_imaginary);
    }
  };
  const auto sums = ScanCells<TextureSums, 1>({&arrays}, Region::kInterior, {}, visit);
  const auto ratio = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  return {sums.cells, ratio(static_cast<double>(sums.covered), static_cast<double>(sums.cells)),
          ratio(sums.error, sums.size),
          ratio(sums.products, std::sqrt(sums.error_squares * sums.value_squares)),
          ratio(sums.neighbour_products, sums.error_squares)};
}

double Smoothness(const ArrayPair& arrays, double scale) {
  double curvature = 0;
  for (const auto& line : SampleLines(arrays)) {
    // The median, since boundary conditions and fill leave a few sharp steps in smooth data.
    std::vector<double> bends;
    for (size_t i = 2; i < line.size(); ++i) {
      const double bend = std::abs(line[i] - (2 * line[i - 1]) + line[i - 2]);
      if (std::isfinite(bend)) bends.push_back(bend);
    }
    if (bends.size() < 8) continue;
    const auto middle = bends.begin() + std::ssize(bends) / 2;
    std::ranges::nth_element(bends, middle);
    curvature = std::max(curvature, *middle);
  }
  const bool is_linear = curvature <= 4 * Traits(arrays.reference.type).epsilon * scale;
  return is_linear ? 0 : std::max(1.0, scale / curvature);
}

bool ReferenceIsResidue(const ArrayPair& arrays) {
  std::set<double> magnitudes;
  size_t cells = 0;
  bool any_positive = false;
  bool any_negative = false;
  for (const auto& line : SampleLines(arrays)) {
    for (const double value : line) {
      if (!std::isfinite(value)) continue;
      ++cells;
      magnitudes.insert(std::abs(value));
      any_positive = any_positive || value >= 0;
      any_negative = any_negative || value <= 0;
    }
  }
  return any_positive && any_negative && 2 * magnitudes.size() <= cells;
}

double ScaleBelowSentinel(const ArrayPair& arrays, double scale) {
  constexpr int kMostSentinels = 3;
  double top = scale;
  for (int i = 0; i < kMostSentinels && top >= kSmallestSentinel; ++i) {
    const auto visit = [top](Largest& largest, const CellBatch<1>& batch) {
      for (const CellPair& cell : batch.cells[0]) {
        // A mask that was added to the values leaves them in its last digits.
        if (cell.magnitude < top * 0.99) largest.Merge({cell.magnitude});
      }
    };
    const double below = ScanCells<Largest, 1>({&arrays}, Region::kInterior, {}, visit).value;
    if (below == 0 || below > top / 2) break;
    if (below < top / 16) scale = below;
    top = below;
  }
  return scale;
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

Increment MeasureIncrement(const ArrayPair& before, const ArrayPair& after, double scale) {
  const auto visit = [scale](IncrementSums& sums, const CellBatch<2>& batch) {
    Increment& result = sums.result;
    const auto size = [](double real, double imaginary) {
      return imaginary == 0 ? std::abs(real) : std::hypot(real, imaginary);
    };
    for (size_t i = 0; i < batch.cells[0].size(); ++i) {
      const CellPair& out = batch.cells[0][i];
      const CellPair& in = batch.cells[1][i];
      if (in.kind != CellKind::kCompared || out.kind != CellKind::kCompared) continue;
      const std::array reference = {out.reference - in.reference,
                                    out.reference_imaginary - in.reference_imaginary};
      const std::array run = {out.run - in.run, out.run_imaginary - in.run_imaginary};
      const double change = size(reference[0], reference[1]);
      const double error = size(run[0] - reference[0], run[1] - reference[1]);
      const bool skipped = run[0] == 0 && run[1] == 0;
      ++sums.cells;
      result.reference_max = std::max(result.reference_max, change);
      result.error_max = std::max(result.error_max, error);
      result.reference_rms += (change / scale) * (change / scale);
      result.error_rms += (error / scale) * (error / scale);
      if (skipped) result.largest_skipped = std::max(result.largest_skipped, change);
      result.run_changed = result.run_changed || !skipped;
    }
  };
  auto [result, cells] =
      ScanCells<IncrementSums, 2>({&after, &before}, Region::kInterior, {}, visit);
  for (double* squares : {&result.reference_rms, &result.error_rms}) {
    *squares = scale * std::sqrt(*squares / static_cast<double>(std::max<uint64_t>(cells, 1)));
  }
  return result;
}

}  // namespace stagescope
