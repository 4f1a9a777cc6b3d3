#include "diff/depth.hpp"

#include <cmath>

#include "base/parallel.hpp"
#include "diff/noise_runs.hpp"
#include "kernels/target.hpp"
#include "verdict/noise_map.hpp"

namespace stagescope {
namespace {

bool IsWorse(const DiffResult& diff, const DepthRow& row, const DepthRow& than) {
  const auto rank = [&](const DepthRow& own) {
    return std::pair(diff.results[own.result].ruling.standing, own.error / own.noise.value_or(1));
  };
  return rank(row) > rank(than);
}

}  // namespace

MeanError MeasureMeanError(const ArrayPair& arrays, const Noise* noise, double epsilon) {
  std::vector views = {arrays.reference, arrays.run};
  if (noise != nullptr) views.push_back(noise->maps.front());
  for (ArrayView& view : views) view = ArrayPair{view, view, {}, arrays.halo}.Interior().run;
  const double growth = noise == nullptr ? 0 : noise->growth;
  const TileScan scan(views);
  std::vector<std::array<double, 3>> parts(scan.parts());
  const auto visit = [&](size_t part, const Tile& tile) {
    std::array<Numbers, 2> numbers;
    const std::array<NoiseCode, kCellBatch> none{};
    for (size_t at = 0; at < tile.cells; at += kCellBatch) {
      const size_t count = std::min(kCellBatch, tile.cells - at);
      DecodeErrors(arrays.format, tile.data[0] + (at * SizeOf(views[0].type)),
                   tile.data[1] + (at * SizeOf(views[1].type)), count, numbers[0], numbers[1]);
      const NoiseCode* codes =
          noise == nullptr ? none.data() : reinterpret_cast<const NoiseCode*>(tile.data[2]) + at;
      double sizes = 0;
      double errors = 0;
      double noises = 0;
#pragma omp simd reduction(+ : sizes, errors, noises)
      for (size_t i = 0; i < count; ++i) {
        const double size = std::abs(numbers[0][i]);
        const double measured = growth * NoiseOf(codes[i]);
        sizes += size;
        errors += std::abs(numbers[1][i]);
        noises += measured > epsilon * size ? measured : epsilon * size;
      }
      parts[part] = {parts[part][0] + sizes, parts[part][1] + errors, parts[part][2] + noises};
    }
  };
  scan.Run([&](size_t part, const Tile& tile) { RunWithWideVectors([&] { visit(part, tile); }); });
  std::array<double, 3> all{};
  for (const auto& part : parts) all = {all[0] + part[0], all[1] + part[1], all[2] + part[2]};
  const auto& [sizes, errors, noises] = all;
  return sizes > 0 ? MeanError{errors / sizes, noises / sizes} : MeanError{errors > 0 ? 1.0 : 0, 1};
}

std::vector<DepthRow> MeasureDepth(const DiffResult& result) {
  const NoiseRuns runs(*result.reference, *result.run, result.options.noise);
  std::vector<DepthRow> rows;
  for (uint32_t id = 0; id < result.results.size(); ++id) {
    if (result.results[id].wanted && result.run->SideOf(result.results[id].run) == Side::kOutput)
      rows.push_back({id});
  }
  ParallelFor(rows.size(), [&](size_t i) {
    const FieldPair pair = result.PairOf(rows[i].result);
    if (result.results[rows[i].result].ruling.standing == Standing::kIdentical) return;
    rows[i].error = NAN;
    if (!pair.HasValues() || !pair.ShapesAgree()) return;
    const Precision precision = result.PrecisionOf(pair);
    const std::optional<Noise> noise = runs.NoiseOf(pair, precision);
    const MeanError mean =
        MeasureMeanError(ArrayPair::Of(pair), noise ? &*noise : nullptr, precision.epsilon);
    rows[i].error = mean.error;
    if (noise && mean.noise > 0) rows[i].noise = mean.noise;
  });
  std::vector<DepthRow> worst;
  std::unordered_map<uint32_t, size_t> row_of_stage;
  for (const DepthRow& row : rows) {
    const FieldPair pair = result.PairOf(row.result);
    const auto [known, is_new] =
        row_of_stage.try_emplace(result.run->calls()[pair.run_capture().call].stage, worst.size());
    if (is_new) worst.push_back(row);
    if (IsWorse(result, row, worst[known->second])) worst[known->second] = row;
  }
  return worst;
}

void MeasureLogits(DiffResult& result) {
  std::map<std::string, FieldPair> logits;
  for (uint32_t id = 0; id < result.results.size(); ++id) {
    const FieldPair pair = result.PairOf(id);
    if (result.results[id].wanted && IsNamedAsLogits(pair.run_field().name) && pair.HasValues() &&
        pair.ShapesAgree()) {
      logits[pair.run_field().name] = pair;
    }
  }
  for (const auto& [name, pair] : logits) {
    const ArrayPair arrays = ArrayPair::Of(pair).Interior();
    if (const auto agreement = CompareLogits(arrays.reference, arrays.run))
      result.logits.push_back({name, *agreement});
  }
}

}  // namespace stagescope
