#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/element_type.hpp"

// The exact, scalar view of two arrays: the definition that the vector kernels follow, and the path
// for what they do not cover.
namespace stagescope {

// As in numpy: a cell passes if |run - reference| <= atol + rtol * |reference|. It also passes if
// the two are at most `ulp` representable numbers apart.
struct Tolerance {
  double rtol = 0;
  double atol = 0;
  double ulp = 0;
  bool takes_larger = false;  // The larger of the two terms instead of their sum, as in compare.py.

  bool operator==(const Tolerance&) const = default;
  [[nodiscard]] double Allowed(double magnitude) const {
    return takes_larger ? std::max(atol, rtol * magnitude) : atol + (rtol * magnitude);
  }
};

// What is needed to compare the cells of two arrays.
struct CellFormat {
  ElementType reference_type = ElementType::kFloat64;
  ElementType run_type = ElementType::kFloat64;
  std::optional<Value> reference_fill;
  std::optional<Value> run_fill;

  [[nodiscard]] Precision precision() const { return CoarserPrecision(reference_type, run_type); }
};

enum class CellKind : uint8_t {
  kCompared,     // Finite on both sides, and fill on neither.
  kSameSpecial,  // The same NaN or Inf, or fill, on both sides.
  kNonFiniteMismatch,
  kFillMismatch,
};

// The numbers are 0 unless the kind is kCompared.
struct CellPair {
  CellKind kind;
  double reference;  // The real parts.
  double run;
  double reference_imaginary;
  double run_imaginary;
  double magnitude;  // |reference|
  double error;      // |run - reference|; integers are subtracted as integers.

  [[nodiscard]] double RunMagnitude() const;
  // The distance in representable numbers of `precision`; for complex cells, of the farther part.
  [[nodiscard]] double Ulps(const Precision& precision) const;
  [[nodiscard]] bool Exceeds(const Tolerance& tolerance, const Precision& precision) const;
  // Whether the only difference is a subnormal on one side against zero on the other.
  [[nodiscard]] bool IsFlushedSubnormal(const Precision& precision) const;
};

inline constexpr size_t kCellBatch = 256;

// Decodes up to kCellBatch cells.
void DecodeCells(const CellFormat& format, const std::byte* reference, const std::byte* run,
                 std::span<CellPair> cells);

}  // namespace stagescope
