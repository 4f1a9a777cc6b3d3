#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/element_type.hpp"
#include "base/layout.hpp"
#include "base/slice.hpp"
#include "kernels/cells.hpp"
#include "kernels/summarize.hpp"
#include "trace/hash.hpp"
#include "trace/placement.hpp"

namespace stagescope {

enum class Side : uint8_t { kInput = 0, kOutput = 1 };

inline const char* SideName(Side side) { return side == Side::kInput ? "input" : "output"; }

struct HaloWidth {
  int64_t lower = 0;
  int64_t upper = 0;

  bool operator==(const HaloWidth&) const = default;
};
using Halo = std::vector<HaloWidth>;

// The ways in which two right results may differ.
struct Convention {
  enum class UpTo : uint8_t { kNothing, kSign, kConstant };

  std::vector<std::string> sort_by;  // Fields of the same call, by their names in the run.
  double period = 0;
  UpTo up_to = UpTo::kNothing;
  // That of the records to sort, or along which each layer has a sign or a constant of its own.
  std::optional<size_t> axis;

  [[nodiscard]] bool empty() const {
    return sort_by.empty() && period == 0 && up_to == UpTo::kNothing;
  }
};

// How a mapping wants a field of the reference to be compared. It is never stored in a trace.
struct Terms {
  std::optional<Tolerance> tolerance;
  std::vector<SliceSpec> run_slice;  // The part of the run's array that it stands for.
  Convention convention;
  std::vector<size_t> permuted;  // As a live run has permuted its axes.
  bool is_partial = false;       // In a joined run: the first rank's, since the ranks disagree.
  bool optional = false;         // It is not missing if the run lacks it.

  [[nodiscard]] bool IsPlain() const {
    return !tolerance && run_slice.empty() && convention.empty();
  }
};

// Where in its variable a field lies that `wrap` has found.
struct Found {
  // The first extent of `whole` for a flat variable that was touched in rows.
  static constexpr int64_t kAnyRows = 0;

  int64_t first = 0;  // The cells of the variable before the field's first, in the order of memory.
  Shape whole;        // The variable's shape, if the field is a box in it.
  // It is no result in itself: a local array, one integer, or the outputs of the calls inside.
  bool is_private = false;
  bool is_rebased = false;  // It holds the reference's indices, which are all one from its own.
};

// A table with more columns is taken for one quantity.
inline constexpr size_t kMostQuantities = 32;

// How the numbers of a column were printed. With neither, they are exact.
struct PrintedDigits {
  int significant = 0;
  std::optional<int> decimals;
  bool is_engineering = false;  // The decimals are before an exponent that is a multiple of 3.
  bool is_sure = true;          // Or else the values may just be short, as 0.5 is.

  bool operator==(const PrintedDigits&) const = default;
};

// What stays the same from one capture of a field to the next. Each list is empty or has one entry
// for each axis.
struct FieldInfo {
  std::string name;
  ElementType type = ElementType::kFloat64;
  Shape shape;
  Order order = Order::kRowMajor;  // Of the stored and hashed bytes.
  Shape strides;                   // In the program's memory, in bytes.
  std::vector<std::string> axes;
  Shape lower_bounds;
  Halo halo;
  std::optional<Value> fill;
  Placement placement;
  bool from_fortran = false;  // So a program in C may list its axes in reverse.
  bool is_text = false;       // Its cells are the bytes of a text.
  std::optional<Found> found;
  // A type with fewer digits, in which its values were computed: as under mixed precision.
  std::optional<ElementType> computed_in;
  Terms terms;
  // Of a table of text: one for all its cells, or one for each column. It is never stored.
  std::vector<PrintedDigits> digits;

  [[nodiscard]] uint64_t cells() const { return CellCount(shape); }
  [[nodiscard]] uint64_t bytes() const { return cells() * SizeOf(type); }
  // With the range of its own type, since a loss scale moves that of `computed_in`.
  [[nodiscard]] Precision precision() const {
    const Precision own = PrecisionOf(type);
    if (!computed_in || own.epsilon == 0) return own;
    Precision coarser = Coarser(own, PrecisionOf(*computed_in));
    coarser.min_normal = own.min_normal;
    return coarser;
  }
  // Why this cannot describe a field, or nothing if it can.
  [[nodiscard]] std::optional<std::string> Fault() const;
};

// Whether two fields of one name can be partners. Nobody chose the names that `wrap` finds, and an
// index in one program may be called as a length is in the other.
inline bool AreOfOneKind(const FieldInfo& first, const FieldInfo& second) {
  return !first.found || !second.found || IsFloating(first.type) == IsFloating(second.type);
}

// "[64,5,3]"
std::string IndexText(const Index& index);

// "(64,5,3)" for a field with lower bounds, else nothing.
std::string OwnIndexText(const FieldInfo& field, const Index& index);
// "[63,4,2]", and the same cell in the field's own indices and in the global array, if it has
// those.
std::string CellName(const FieldInfo& field, const Index& index);

// The declared name; else i, j and k for up to three axes, and "axisN" beyond.
std::string AxisName(const FieldInfo& field, size_t axis);

struct Summary {
  struct SpecialCells {
    uint64_t count = 0;
    uint64_t first = 0;  // Counted in row-major order, however the field is stored.
  };

  Hash hash;
  // The bits of the finite extremes, fill left out, in WidestType of the field's type.
  uint64_t min_bits = 0;
  uint64_t max_bits = 0;
  uint64_t fill_cells = 0;
  std::array<SpecialCells, kSpecialKinds> special{};

  [[nodiscard]] Value Min(ElementType type) const {
    return Value::Load(WidestType(type), &min_bits);
  }
  [[nodiscard]] Value Max(ElementType type) const {
    return Value::Load(WidestType(type), &max_bits);
  }
  // The largest finite magnitude; for a complex field, of one part.
  [[nodiscard]] double Scale(ElementType type) const;
  // The cells that are finite and not fill.
  [[nodiscard]] uint64_t OrdinaryCells(const FieldInfo& field) const;
};

inline constexpr size_t kChunkBytes = size_t{128} << 10U;

// Builds a Summary from a field's chunks, given in order.
class SummaryBuilder {
 public:
  explicit SummaryBuilder(const FieldInfo& field) : field_(field) {}

  struct Scanned {
    Hash hash;
    CellCensus census;
  };

  // `data` is aligned for the field's type. Scan is the work, and may run on any thread.
  [[nodiscard]] Scanned Scan(const std::byte* data, size_t size) const;
  // Both return the chunk's hash.
  Hash Add(const std::byte* data, size_t size, const Scanned& scanned);
  Hash Add(const std::byte* data, size_t size) { return Add(data, size, Scan(data, size)); }
  // For whole chunks that a device has scanned. `first` is read where the census has such cells.
  void AddWhole(std::span<const Hash> hashes, const CellCensus& census,
                const std::array<uint64_t, kSpecialKinds>& first);
  Summary Finish();

 private:
  void LocateFirst(Special kind, const std::byte* data, uint64_t cells);

  const FieldInfo& field_;
  uint64_t cells_seen_ = 0;
  CellCensus census_;
  std::array<std::optional<uint64_t>, kSpecialKinds> first_;
  std::vector<Hash> hashes_;
};

}  // namespace stagescope
