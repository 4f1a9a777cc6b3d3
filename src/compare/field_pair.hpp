#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/progress.hpp"
#include "kernels/cells.hpp"
#include "kernels/error_stats.hpp"
#include "trace/view.hpp"

namespace stagescope {

// One field of one call, in both traces.
struct FieldPair {
  const Trace* reference_trace = nullptr;
  const Trace* run_trace = nullptr;
  CaptureId reference = kNone;
  CaptureId run = kNone;

  [[nodiscard]] const Capture& reference_capture() const {
    return reference_trace->captures()[reference];
  }
  [[nodiscard]] const Capture& run_capture() const { return run_trace->captures()[run]; }
  [[nodiscard]] Summary reference_summary() const {
    return reference_trace->DetailsOf(reference).summary;
  }
  [[nodiscard]] Summary run_summary() const { return run_trace->DetailsOf(run).summary; }
  [[nodiscard]] const FieldInfo& reference_field() const {
    return reference_trace->FieldOf(reference);
  }
  [[nodiscard]] const FieldInfo& run_field() const { return run_trace->FieldOf(run); }
  [[nodiscard]] Precision precision() const {
    return Coarser(reference_field().precision(), run_field().precision());
  }
  // The part of the run's array that is compared, on each axis: all of it, unless a mapping says
  // so.
  [[nodiscard]] std::vector<Slice> RunWindow() const;
  [[nodiscard]] Shape RunShape() const;
  [[nodiscard]] bool ShapesAgree() const;
  // The mapping's for this field, else `general`.
  [[nodiscard]] std::optional<Tolerance> ToleranceOr(
      const std::optional<Tolerance>& general) const {
    return reference_field().terms.tolerance ? reference_field().terms.tolerance : general;
  }
  [[nodiscard]] bool HasValues() const {
    return reference_capture().has_values && run_capture().has_values;
  }
  // Whether equal hashes would mean equal values.
  [[nodiscard]] bool HashesCompare() const;
  [[nodiscard]] bool SameHash() const {
    return HashesCompare() && reference_summary().hash == run_summary().hash;
  }
  // The wider of what the two sides declare, on the run's axes; empty if neither has one.
  [[nodiscard]] Halo DeclaredHalo() const;
  [[nodiscard]] std::optional<std::array<Value, 2>> Masks() const;
  // A fill value that one side declares holds for both, and masks count as fill.
  [[nodiscard]] CellFormat Format() const;
};

// Whether only the reference counts cells as Fortran does, with axes that can be told in the run's.
bool HasFortranCells(const FieldPair& pair);
// The run's name for its axis, and the reference's if its axes are in reverse.
std::string AxisName(const FieldPair& pair, size_t axis);

// The values of a pair whose shapes agree, both in the run's shape.
struct ArrayPair {
  ArrayView reference;
  ArrayView run;
  CellFormat format;
  Halo halo;
  Index origin;  // The index of the first cell in the run's array.

  // With the reference in the run's conventions, or without.
  static ArrayPair Of(const FieldPair& pair);
  static ArrayPair AsStored(const FieldPair& pair);
  [[nodiscard]] const Shape& shape() const { return run.shape; }
  // The same pair without its halo.
  [[nodiscard]] ArrayPair Interior() const;
  // Picks the tiles of a scan of this pair whose hashes differ; empty if hashes cannot tell.
  [[nodiscard]] TileScan::Wanted UnequalTiles() const;
};

// Splits cells [first, first + count), counted in `order`, into runs inside and outside the halo.
// `each` gets the distance from `first`, the length, and whether the run is in the halo.
void SplitAtHalo(const Shape& shape, const Halo& halo, Order order, uint64_t first, size_t count,
                 const std::function<void(size_t, size_t, bool)>& each);

struct Comparison {
  enum class Basis : uint8_t { kValues, kSameHash, kUnequalShapes, kSummaries };

  Basis basis = Basis::kValues;
  // From summaries these are only what they prove: lower bounds on the errors.
  ErrorStats interior;
  ErrorStats halo;

  [[nodiscard]] bool identical() const { return !interior.bits_differ && !halo.bits_differ; }
};

// The same for two fields whose equal bytes would compare alike.
Hash LayoutHash(const FieldInfo& field);

// What a Witness of this comparison is known by, in whatever format the reference is.
Hash WitnessKey(const FieldPair& pair, const std::optional<Tolerance>& tolerance);
// Null unless --against, at level summary, compared these very arrays on the same terms.
const Witness* FindWitness(const FieldPair& pair, const std::optional<Tolerance>& tolerance);

// Reads each side at most once, and no chunk whose hashes are equal.
Comparison Compare(const FieldPair& pair, const std::optional<Tolerance>& tolerance,
                   Progress& progress);

}  // namespace stagescope
