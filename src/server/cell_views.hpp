#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "compare/bad_cells.hpp"
#include "verdict/noise_map.hpp"

// The cells of a field, reduced to what fits a picture or a list.
namespace stagescope {

struct ViewedField {
  ArrayPair arrays;                    // A field without a reference is on both sides.
  std::optional<Criterion> criterion;  // None if no cell counts as bad.
  Region region = Region::kInterior;   // Where the bad ones are.
  std::vector<ArrayView> noise;  // Of NoiseCode; the largest counts. Empty if none was measured.
  double growth = 1;
  double epsilon = 0;
  double scale = 0;

  // At least one rounding of the cell, or of the field's scale where the cell is 0.
  [[nodiscard]] double NoiseFrom(NoiseCode code, double reference) const;
};

// A complex cell is given by its magnitude.
struct ViewedCell {
  double reference = 0;
  double run = 0;
  double error = -1;  // Infinite for NaN, Inf or fill on one side only.
  double excess = 0;  // The error over the noise.
  bool reference_is_fill = false;
  bool run_is_fill = false;
  bool is_halo = false;
  bool is_bad = false;
};

// Cells [first, first + count) of an axis, in so many pixels.
struct Span {
  int64_t first = 0;
  int64_t count = 1;
  int64_t pixels = 1;
};

// One cell for each pixel, row-major; there is a span for each axis. Of the cells under a pixel it
// takes a bad one, else a NaN or an Inf, else the worst, so that none of those is ever hidden. The
// excess is the largest.
std::vector<ViewedCell> Downsample(const ViewedField& field, const std::vector<Span>& spans);

struct CellQuery {
  enum class Key : uint8_t { kError, kIndex, kReference, kRun };

  Key key = Key::kError;
  bool descending = true;
  std::vector<std::optional<int64_t>> pattern;  // Only cells with these indices.
  size_t most = 0;
};

struct CellSurvey {
  static constexpr int64_t kMostLayers = 512;

  uint64_t bad = 0;
  uint64_t matching = 0;
  std::vector<Index> listed;
  std::map<int, std::array<uint64_t, 2>> decades;  // Unequal cells that pass, and bad ones.
  std::vector<std::vector<bool>> layers;  // For each axis, in up to kMostLayers: any bad cell?
};

CellSurvey SurveyCells(const ViewedField& field, const CellQuery& query);

}  // namespace stagescope
