#include "trace/specials.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/filter.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

constexpr int64_t kWidestRing = 8;
constexpr size_t kMostRingAxes = 6;

// Whole planes at the ends of one axis.
bool IsSlab(const Shape& shape, uint64_t count, uint64_t first) {
  const Shape strides = DenseStrides(shape, Order::kRowMajor);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto extent = static_cast<uint64_t>(shape[axis]);
    const uint64_t plane = CellCount(shape) / extent;
    if (count % plane != 0 || 2 * count > CellCount(shape)) continue;
    const uint64_t upper_start = (extent - (count / plane)) * static_cast<uint64_t>(strides[axis]);
    if (first == 0 || first == upper_start) return true;
  }
  return false;
}

// One width at both ends of several axes.
bool IsRing(const Shape& shape, uint64_t count) {
  if (shape.size() > kMostRingAxes) return false;
  for (unsigned axes = 1; axes < (1U << shape.size()); ++axes) {
    for (int64_t width = 1; width <= kWidestRing; ++width) {
      int64_t inner = 1;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        inner *= std::max<int64_t>(shape[axis] - (((axes >> axis) & 1U) != 0 ? 2 * width : 0), 0);
      }
      if (count + static_cast<uint64_t>(inner) == CellCount(shape)) return true;
    }
  }
  return false;
}

bool IsCausalMask(const Shape& shape, uint64_t count, uint64_t first) {
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2]) return false;
  const auto side = static_cast<uint64_t>(shape.back());
  return first == 1 && count == CellCount(shape) / side * (side - 1) / 2;
}

}  // namespace

Summary::SpecialCells CellsOf(const Summary& summary, Family family) {
  if (family == kNanFamily) return summary.special[kNan];
  const auto& positive = summary.special[kPositiveInf];
  const auto& negative = summary.special[kNegativeInf];
  if (positive.count == 0 || negative.count == 0) return positive.count == 0 ? negative : positive;
  return {positive.count + negative.count, std::min(positive.first, negative.first)};
}

uint64_t BroadcastFactor(const Shape& from, const Shape& to) {
  if (from.size() > to.size() || CellCount(from) == 0) return 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[to.size() - from.size() + axis]) return 0;
  }
  return CellCount(to) / CellCount(from);
}

bool InHalo(const FieldInfo& field, const Index& index) {
  for (size_t axis = 0; axis < field.halo.size(); ++axis) {
    const auto [lower, upper] = field.halo[axis];
    if (index[axis] < lower || index[axis] >= field.shape[axis] - upper) return true;
  }
  return false;
}

uint64_t HaloCells(const FieldInfo& field) {
  Shape inner = field.shape;
  for (size_t axis = 0; axis < field.halo.size(); ++axis) {
    inner[axis] -= field.halo[axis].lower + field.halo[axis].upper;
  }
  return field.cells() - CellCount(inner);
}

bool LooksLikePadding(const FieldInfo& field, const Summary& summary, Family family) {
  const auto [count, first] = CellsOf(summary, family);
  if (count < 2 || count == field.cells()) return false;
  if (count == HaloCells(field) || IsSlab(field.shape, count, first)) return true;
  if (first == 0) return IsRing(field.shape, count);
  return summary.special[kNegativeInf].count == count && IsCausalMask(field.shape, count, first);
}

Expectations::Expectations(std::string_view text) {
  for (const std::string_view item : SplitUnescaped(text, ',')) {
    if (Trimmed(item).empty()) continue;
    Entry entry{.text = std::string(Trimmed(item))};
    const auto sides = SplitUnescaped(Trimmed(item), '=');
    const auto names = SplitUnescaped(sides.front(), ':');
    if (sides.size() == 2) {
      const std::string kind = Lowercase(Trimmed(sides[1]));
      entry.kinds = {kind == "nan", kind == "inf" || kind == "+inf",
                     kind == "inf" || kind == "-inf"};
    }
    if (sides.size() > 2 || names.size() > 2 || std::ranges::count(entry.kinds, true) == 0 ||
        Trimmed(names.front()).empty() || Trimmed(names.back()).empty()) {
      throw Error("--expect " + Quoted(entry.text) +
                  " is not FIELD or STAGE:FIELD, with =nan, =inf, =+inf or =-inf after it or "
                  "without. Put a backslash before a ':' or '=' that is part of a name");
    }
    if (names.size() == 2) entry.stage = Trimmed(names.front());
    entry.field = Trimmed(names.back());
    entries_.push_back(std::move(entry));
  }
}

Expectations::Scope Expectations::ScopeOf(std::string_view path, const FieldInfo& field,
                                          Special kind) const {
  const bool is_fill = field.fill && IsFloating(field.type) && Classify(*field.fill) == kind;
  Scope scope = is_fill ? Scope::kFirstCells : Scope::kNone;
  for (const Entry& entry : entries_) {
    if (!entry.kinds[kind] || !GlobMatches(entry.field, field.name)) continue;
    if (!entry.stage) scope = Scope::kFirstCells;
    if (entry.stage && StagePatternMatches(*entry.stage, path)) return Scope::kAllCells;
  }
  return scope;
}

std::vector<std::string> Expectations::Unmatched(const std::vector<std::string>& stages,
                                                 const std::vector<std::string>& fields) const {
  std::vector<std::string> unmatched;
  for (const Entry& entry : entries_) {
    const std::string start = "--expect " + Quoted(entry.text) + " matched no ";
    const auto is_stage = [&](const auto& path) { return StagePatternMatches(*entry.stage, path); };
    const auto is_field = [&](const auto& name) { return GlobMatches(entry.field, name); };
    if (entry.stage && std::ranges::none_of(stages, is_stage)) {
      unmatched.push_back(start + "stage; " + DescribeNearest(*entry.stage, stages));
    } else if (std::ranges::none_of(fields, is_field)) {
      unmatched.push_back(start + "field; " + DescribeNearest(entry.field, fields));
    }
  }
  return unmatched;
}

std::string ExpectationName(std::string_view name) { return Escaped(name, ",:=*?"); }

}  // namespace stagescope
