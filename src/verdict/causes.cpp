#include "verdict/causes.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"
#include "compare/agreement.hpp"
#include "verdict/constants.hpp"
#include "verdict/evidence.hpp"

namespace stagescope {
namespace {

constexpr int64_t kFarthestShift = 3;

std::string Rounded(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number,
                                     std::chars_format::general, 6)
                           .ptr};
}

// What holds for every bad cell. The factor and the offset to try come from the worst one.
struct Pattern {
  bool negated = true;
  bool scaled = true;
  bool offset = true;
  bool zero = true;
  bool unchanged = true;
  double lowest = HUGE_VAL;  // Of the reference.
  double highest = -HUGE_VAL;

  void Merge(const Pattern& other) {
    negated = negated && other.negated;
    scaled = scaled && other.scaled;
    offset = offset && other.offset;
    zero = zero && other.zero;
    unchanged = unchanged && other.unchanged;
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }
};

// For each of several narrow types, how many values of each side it does not hold exactly.
struct Narrowness {
  static constexpr std::array kTypes = {ElementType::kBfloat16, ElementType::kFloat16,
                                        ElementType::kFloat32};
  std::array<uint64_t, 3> reference{};
  std::array<uint64_t, 3> run{};

  void Merge(const Narrowness& other) {
    for (size_t i = 0; i < kTypes.size(); ++i) {
      reference[i] += other.reference[i];
      run[i] += other.run[i];
    }
  }
};

class Detective {
 public:
  explicit Detective(const Symptoms& symptoms)
      : symptoms_(symptoms),
        cells_(symptoms.cells),
        stats_(symptoms.comparison.interior),
        arrays_(ArrayPair::Of(symptoms.pair)),
        // An error just above the noise would be "explained" by anything.
        noise_(std::min(symptoms.noise, cells_.worst.front().error / kFewRoundings)) {
    const BadCell& worst = cells_.worst.front();
    factor_ = worst.run.Real() / worst.reference.Real();
    offset_ = IsFloating(worst.run.type) || IsFloating(worst.reference.type)
                  ? worst.run.Real() - worst.reference.Real()
                  : static_cast<double>(worst.run.Integer() - worst.reference.Integer());
  }

  std::optional<Cause> Explain() {
    // What concerns the whole array cannot explain a few cells, so its equal chunks stay unread.
    const bool is_sparse = stats_.compared * SizeOf(arrays_.run.type) > kChunkBytes &&
                           cells_.count < stats_.compared / 1000;
    if (!is_sparse && IsStale()) {
      return Cause{"stale", "it is equal to this stage's output one call ago"};
    }
    const Pattern pattern = FindPattern(symptoms_.before ? symptoms_.before : symptoms_.previous);
    const bool everywhere = cells_.count == stats_.compared;
    const std::string subject = everywhere ? "every value is" : "the bad cells are";
    if (symptoms_.is_narrowed) return Cause{"precision", ""};
    if (IsFlipped()) return Cause{"flip", "a few cells are one step off, as if they lay on a tie"};
    if (auto wrapped = FindWrapping(symptoms_, arrays_, noise_)) return wrapped;
    if (auto signs = is_sparse ? std::nullopt : FindSigns(arrays_, noise_)) return signs;
    if (pattern.negated) return Cause{"sign", subject + " the reference's with the other sign"};
    if (pattern.zero && (arrays_.run.type != ElementType::kBool || everywhere)) {
      return Cause{"unwritten", subject + " zero, as if never written"};
    }
    if (pattern.unchanged) return Cause{"unwritten", subject + " unchanged from before the call"};
    if (auto narrow = is_sparse ? std::nullopt : FindNarrowType()) return narrow;
    // One value alone fits any factor and any offset.
    const bool varied = cells_.count > 1 && pattern.highest - pattern.lowest > 16 * noise_;
    const bool is_float32_rounding =
        arrays_.format.precision().epsilon == Traits(ElementType::kFloat64).epsilon &&
        std::abs(factor_ - 1) <= Traits(ElementType::kFloat32).epsilon &&
        std::abs(factor_ - 1) >= Traits(ElementType::kFloat32).epsilon / 1024;
    if (pattern.scaled && is_float32_rounding && (varied || (everywhere && cells_.count > 1))) {
      return Cause{"precision", "a float32 constant in float64 code: " + subject +
                                    " the reference's times 1 " + (factor_ < 1 ? "- " : "+ ") +
                                    Rounded(std::abs(factor_ - 1))};
    }
    if (varied && pattern.scaled && !pattern.offset) {
      const bool is_near_one = std::abs(factor_ - 1) < 1e-3;
      return Cause{"scaled", subject + " the reference's times " +
                                 (is_near_one ? (factor_ < 1 ? "1 - " : "1 + ") +
                                                    Rounded(std::abs(factor_ - 1))
                                              : Rounded(factor_))};
    }
    if (varied && pattern.offset && !pattern.scaled) {
      return Cause{"offset",
                   subject + " the reference's " + (offset_ < 0 ? "minus " : "plus ") +
                       Rounded(std::abs(offset_)),
                   std::vector<std::string>(everywhere, "up_to = \"constant\"")};
    }
    if (is_sparse) return std::nullopt;
    if (auto moved = FindTransposition(arrays_, noise_)) return moved;
    if (auto shifted = FindShift()) return shifted;
    if (auto reordered = FindReordering(symptoms_, arrays_, noise_)) return reordered;
    return FindNarrowArithmetic();
  }

  static std::optional<Cause> FindTransposition(const ArrayPair& arrays, double noise) {
    if (const auto axes = FindPermutation(arrays, noise)) {
      std::vector<std::string> moved;
      std::vector<std::string> all;
      for (size_t axis = 0; axis < axes->size(); ++axis) {
        all.push_back(std::to_string((*axes)[axis]));
        if ((*axes)[axis] != axis) moved.push_back(std::to_string(axis));
      }
      return Cause{"transposed", moved.size() == 2
                                     ? "axes " + Join(moved, " and ") + " are swapped"
                                     : "its axes are the reference's " + Join(all, ", ")};
    }
    if (arrays.reference.shape != arrays.shape()) return std::nullopt;
    for (const bool relabel_run : {true, false}) {
      ArrayPair relabelled = arrays;
      ArrayView& view = relabel_run ? relabelled.run : relabelled.reference;
      const Order order = view.natural_order();
      if (view.shape.size() < 2 || !IsDense(view.shape, view.strides, order)) continue;
      view.strides = DenseStrides(
          view.shape, order == Order::kRowMajor ? Order::kColumnMajor : Order::kRowMajor);
      if (AgreeWithin(relabelled, noise)) {
        return Cause{"transposed",
                     "it has the right values, with row-major and column-major mixed up"};
      }
    }
    return std::nullopt;
  }

  // Named when bad cells at random places would seldom all be so near an edge.
  [[nodiscard]] std::optional<Cause> FindBoundary() const {
    constexpr int64_t kDeepest = 2;
    if (cells_.depth > kDeepest) return std::nullopt;
    const ArrayPair interior = arrays_.Interior();
    double inner_share = 1;
    std::vector<std::string> edges;
    for (size_t axis = 0; axis < interior.shape().size(); ++axis) {
      const int64_t extent = interior.shape()[axis];
      if (extent < 3) continue;
      inner_share *= static_cast<double>(std::max<int64_t>(extent - (2 * (cells_.depth + 1)), 0)) /
                     static_cast<double>(extent);
      const int64_t start =
          arrays_.origin[axis] + (arrays_.halo.empty() ? 0 : arrays_.halo[axis].lower);
      const std::string name = AxisName(symptoms_.pair, axis);
      if (cells_.highest[axis] - start <= cells_.depth) {
        edges.push_back("the lower edge of " + name);
      }
      if (start + extent - 1 - cells_.lowest[axis] <= cells_.depth) {
        edges.push_back("the upper edge of " + name);
      }
    }
    const double chance = std::pow(1 - inner_share, static_cast<double>(cells_.count));
    const auto is_thin = [&](int64_t extent) {
      return extent >= 3 && extent < 4 * (cells_.depth + 1);
    };
    if (chance > 0.01 || (edges.empty() && std::ranges::any_of(interior.shape(), is_thin)))
      return std::nullopt;
    return Cause{"boundary", "only on " + (edges.empty() ? "the edges" : Join(edges, " and "))};
  }

 private:
  [[nodiscard]] bool IsStale() const {
    if (!symptoms_.previous) return false;
    ArrayPair repeated = arrays_;
    repeated.reference = *symptoms_.previous;
    return stats_.run_scale > 0 && AgreeWithin(repeated, noise_);
  }

  [[nodiscard]] Pattern FindPattern(const std::optional<ArrayView>& old) const {
    ArrayPair change = arrays_;
    change.reference = old.value_or(arrays_.reference);
    change.format.reference_type = change.reference.type;
    const Precision precision = arrays_.format.precision();
    const double scaled_noise = noise_ * std::max(1.0, std::abs(factor_));
    const auto visit = [&](Pattern& pattern, const CellBatch<2>& batch) {
      for (size_t i = 0; i < batch.cells[0].size(); ++i) {
        const CellPair& cell = batch.cells[0][i];
        if (!symptoms_.criterion.Fails(cell, precision)) continue;
        const auto off_by = [&](double factor) {
          return std::max(std::abs(cell.run - (factor * cell.reference)),
                          std::abs(cell.run_imaginary - (factor * cell.reference_imaginary)));
        };
        const double difference = precision.epsilon == 0 && cell.run == cell.reference
                                      ? std::copysign(cell.error, offset_)
                                      : cell.run - cell.reference;
        pattern.Merge({.negated = off_by(-1) <= noise_,
                       .scaled = off_by(factor_) <= std::min(scaled_noise, stats_.max_abs / 16),
                       .offset = std::abs(difference - offset_) <= noise_ &&
                                 std::abs(cell.run_imaginary - cell.reference_imaginary) <= noise_,
                       .zero = off_by(0) == 0,
                       .unchanged = old && batch.cells[1][i].kind == CellKind::kCompared &&
                                    batch.cells[1][i].error == 0,
                       .lowest = cell.reference,
                       .highest = cell.reference});
      }
    };
    const bool same_tiles = SizeOf(change.reference.type) >= SizeOf(arrays_.run.type);
    return ScanCells<Pattern, 2>({&arrays_, &change}, Region::kInterior, {}, visit,
                                 same_tiles ? arrays_.UnequalTiles() : nullptr);
  }

  [[nodiscard]] std::optional<Cause> FindNarrowType() const {
    const double epsilon = arrays_.format.precision().epsilon;
    const double error = stats_.max_abs / stats_.reference_scale;
    if (!IsFloating(arrays_.reference.type) || !IsFloating(arrays_.run.type) ||
        stats_.compared < 2 || error > 16 * Traits(ElementType::kBfloat16).epsilon) {
      return std::nullopt;
    }
    const auto visit = [](Narrowness& narrow, const CellBatch<1>& batch) {
      for (size_t i = 0; i < Narrowness::kTypes.size(); ++i) {
        const auto misfits = [&](double CellPair::* part) {
          return static_cast<uint64_t>(
              std::ranges::count_if(batch.cells[0], [&](const CellPair& cell) {
                return Value::Nearest(Narrowness::kTypes[i], cell.*part).value_or(Value{}).Real() !=
                       cell.*part;
              }));
        };
        narrow.reference[i] += misfits(&CellPair::reference);
        narrow.run[i] += misfits(&CellPair::run);
      }
    };
    const auto narrow = ScanCells<Narrowness, 1>({&arrays_}, Region::kInterior, {}, visit);
    for (size_t i = 0; i < Narrowness::kTypes.size(); ++i) {
      const TypeTraits& type = Traits(Narrowness::kTypes[i]);
      if (type.epsilon <= epsilon || error > 16 * type.epsilon ||
          std::min(narrow.reference[i], narrow.run[i]) > 0 ||
          // Small whole numbers fit any type.
          2 * std::max(narrow.reference[i], narrow.run[i]) < stats_.compared) {
        continue;
      }
      // Rounding would have left more, so these are round numbers such as 0.5.
      if (error < type.epsilon / 256) break;
      return Cause{"precision", std::string("every value of the ") +
                                    (narrow.run[i] == 0 ? "run" : "reference") + " is exactly a " +
                                    std::string(type.name) + ": it was rounded to that type"};
    }
    return std::nullopt;
  }

  // Quantisation of a value that lies on a tie.
  [[nodiscard]] bool IsFlipped() const {
    return symptoms_.follows_floats && !IsFloating(arrays_.run.type) && stats_.max_abs == 1 &&
           static_cast<double>(stats_.unequal) < kRival * static_cast<double>(stats_.compared);
  }

  // Operands that were cut short leave no mark in the result but the size of its error.
  [[nodiscard]] std::optional<Cause> FindNarrowArithmetic() const {
    const double epsilon = arrays_.format.precision().epsilon;
    if (epsilon == 0 || stats_.reference_scale == 0) return std::nullopt;
    const double typical = SampleOf(arrays_, stats_.reference_scale).typical;
    const Texture texture =
        MeasureTexture(arrays_, stats_, typical > 0 ? typical : stats_.reference_scale);
    if (texture.is_one_signed || texture.is_smooth ||
        texture.cells < std::max(kEnoughCells, stats_.compared / 2))
      return std::nullopt;
    for (const std::string name : {"float32", "tf32", "bfloat16"}) {
      const double narrow = PrecisionNamed(name).epsilon;
      const bool is_next = (name == "float32") == (epsilon < PrecisionNamed("float32").epsilon);
      if (!is_next || narrow <= epsilon || texture.rms > narrow || texture.rms < narrow * kRival)
        continue;
      return Cause{"precision", "the error is everywhere, and what computing in " + name +
                                    " would leave; if that is meant, add --precision " + name};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Cause> FindShift() const {
    const ArrayPair interior = arrays_.Interior();
    for (int64_t distance = 1; distance <= kFarthestShift; ++distance) {
      for (size_t axis = 0; axis < interior.shape().size(); ++axis) {
        const int64_t overlap = interior.shape()[axis] - distance;
        if (overlap < 2 || overlap < distance) continue;
        for (const bool later : {true, false}) {
          const auto moved = [&](int64_t reference_start, int64_t run_start) {
            ArrayPair pair = interior;
            pair.reference = pair.reference.Sliced(axis, reference_start, overlap);
            pair.run = pair.run.Sliced(axis, run_start, overlap);
            return pair;
          };
          const int64_t run_start = later ? distance : 0;
          // A field that is constant along the axis agrees under any shift, and under none.
          if (!AgreeWithin(moved(distance - run_start, run_start), noise_) ||
              AgreeWithin(moved(run_start, run_start), noise_)) {
            continue;
          }
          const std::string name = AxisName(symptoms_.pair, axis);
          return Cause{"shifted", "it is shifted along " + name + ": the run has at " + name +
                                      " what the reference has at " + name + (later ? "-" : "+") +
                                      std::to_string(distance)};
        }
      }
    }
    return std::nullopt;
  }

  const Symptoms& symptoms_;
  const BadCells& cells_;
  const ErrorStats& stats_;
  ArrayPair arrays_;
  double noise_;
  double factor_ = 0;
  double offset_ = 0;
};

}  // namespace

std::vector<Cause> FindCauses(const Symptoms& symptoms) {
  const FieldPair& pair = symptoms.pair;
  const ErrorStats& stats = symptoms.comparison.interior;
  std::vector<Cause> causes;
  const auto add = [&](std::optional<Cause> cause) {
    if (cause) causes.push_back(std::move(*cause));
  };
  if (symptoms.comparison.basis == Comparison::Basis::kUnequalShapes) {
    add(Cause{"shape", ""});
    if (!pair.HasValues() || pair.reference_field().cells() != pair.run_field().cells()) {
      return causes;
    }
    const ArrayPair arrays{ArrayView::Of(*pair.reference_trace, pair.reference),
                           ArrayView::Of(*pair.run_trace, pair.run), pair.Format()};
    const Summary summary = SummaryOf(*pair.run_trace, pair.run);
    if (summary.min_bits == summary.max_bits) return causes;
    const double scale = summary.Scale(arrays.run.type);
    add(Detective::FindTransposition(arrays, 16 * pair.precision().epsilon * scale));
    return causes;
  }
  if (stats.non_finite_mismatches > 0) add(Cause{"non-finite", ""});
  if (stats.fill_mismatches > 0) add(Cause{"fill", ""});
  if (symptoms.cells.count == 0) return causes;
  Detective detective(symptoms);
  if (stats.mismatches() == 0) add(detective.Explain());
  add(detective.FindBoundary());
  return causes;
}

}  // namespace stagescope
