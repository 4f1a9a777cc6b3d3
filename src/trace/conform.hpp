#pragma once

#include <functional>
#include <string>

#include "trace/field.hpp"

// A field that `wrap` found holds the cells that its call touched, and fill in the others. Two
// programs seldom touch quite the same cells, so the run's variable is seen as the reference's is.
namespace stagescope {

class Trace;

// The stage inside a routine for what it computes itself, before it calls another.
inline constexpr const char* kOwnCode = "own-code";
inline constexpr const char* kBeforeKey = "before";  // Its meta value, which names that other.
// After the name of an output that holds what the run wrote, and the reference did not touch.
inline constexpr const char* kFurtherCells = " (further cells)";
// A section is named for its first line.
inline constexpr const char* kSectionPrefix = "line-";
// The meta values of a call in a parallel loop: how many such loops its caller ran before, unless
// none; and the iteration, from the outermost counter inwards.
inline constexpr std::array kLoopKeys = {"loop", "iteration", "iteration2", "iteration3"};

// What stands for a cell that was not touched, or never set.
Value UntouchedValue(ElementType type);

struct ExpectedField {
  Side side = Side::kInput;
  FieldInfo info;
  std::string cells;  // Dense, in the field's order.

  [[nodiscard]] const std::byte* At(uint64_t cell) const {
    return reinterpret_cast<const std::byte*>(cells.data()) + (cell * SizeOf(info.type));
  }
  [[nodiscard]] bool Has(uint64_t cell) const;
};

// Of the variable that a found field is a part of.
const Shape& WholeShape(const FieldInfo& field);

// For each cell of a found field, in its order: the place of that cell in its variable. With
// `order`, the place that it would have if the variable were laid out so.
std::vector<int64_t> PlacesOf(const FieldInfo& field, std::optional<Order> order = {});

// The bytes from a found field's first cell to the end of its last, in a dense variable.
uint64_t ReachOf(const FieldInfo& field);

bool CanConformTo(const Trace& reference, uint32_t capture);
// Throws Error.
ExpectedField ReadExpected(const Trace& reference, uint32_t capture);

// How the cells of the run's variable meet the reference's.
enum class Fit : uint8_t { kNot, kInMemoryOrder, kByIndex };
Fit FitOf(const FieldInfo& expected, const FieldInfo& own);

struct Conformed {
  FieldInfo info;
  std::string cells;
  bool is_rebased = false;  // It has the reference's integers, which count from another base.
};

// The run's value of a cell of the expected field. Null if it has none; the reference's own address
// if it is to count as equal.
using CellSource = std::function<const std::byte*(uint64_t cell)>;
Conformed Conform(const ExpectedField& expected, const FieldInfo& own, const CellSource& source);

}  // namespace stagescope
