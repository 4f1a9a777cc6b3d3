// The causes that may be conventions, and not bugs.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "compare/agreement.hpp"
#include "compare/conventions.hpp"
#include "verdict/causes.hpp"
#include "verdict/constants.hpp"

namespace stagescope {
namespace {

// Each guess holds the field in memory several times.
bool IsTooLarge(const ArrayPair& arrays) { return arrays.run.cells() > uint64_t{1} << 22U; }

bool Explains(ArrayPair arrays, ArrayView reference, double noise) {
  arrays.reference = std::move(reference);
  return AgreeWithin(arrays, noise);
}

// Reads the axis as so many rows, and takes its cells by column.
std::optional<Cause> FindInterleaving(const ArrayPair& arrays, size_t axis, int64_t rows,
                                      double noise) {
  const int64_t extent = arrays.shape()[axis];
  const int64_t columns = extent / rows;
  if (extent % rows != 0 || columns < 2) return std::nullopt;
  std::vector<size_t> records;
  records.reserve(static_cast<size_t>(extent));
  for (int64_t i = 0; i < extent; ++i)
    records.push_back(static_cast<size_t>((i % rows * columns) + (i / rows)));
  if (!Explains(arrays, WithRecords(arrays.reference, axis, records), noise)) return std::nullopt;
  Shape split = arrays.shape();
  split[axis] = columns;
  split.insert(split.begin() + static_cast<ptrdiff_t>(axis), rows);
  std::vector<size_t> axes(split.size());
  for (size_t i = 0; i < axes.size(); ++i) axes[i] = i;
  std::swap(axes[axis], axes[axis + 1]);
  return Cause{"permuted",
               columns == 2 ? "the run has the reference's even cells and then its odd ones"
                            : "the run interleaves the two halves of the reference",
               {"reshape = " + TomlList(split),
                "permute = " + TomlList(axes) + "\nreshape = " + TomlList(arrays.shape())}};
}

std::optional<Cause> FindPatternAlong(const ArrayPair& arrays, size_t axis, double noise) {
  const int64_t extent = arrays.shape()[axis];
  if (extent < 2) return std::nullopt;
  if (Explains(arrays, arrays.reference.Sliced(axis, extent - 1, extent, -1), noise)) {
    std::vector<std::string> slices(axis, ":");
    slices.emplace_back("::-1");
    return Cause{"permuted", "it is reversed", {"slice = \"" + Join(slices, ", ") + "\""}};
  }
  auto cause = FindInterleaving(arrays, axis, extent / 2, noise);
  return cause ? cause : FindInterleaving(arrays, axis, 2, noise);
}

}  // namespace

std::optional<Cause> FindWrapping(const Symptoms& symptoms, const ArrayPair& arrays, double noise) {
  const BadCell& worst = symptoms.cells.worst.front();
  if (IsTooLarge(arrays) || IsComplex(arrays.run.type)) return std::nullopt;
  // Any other period must be that of a box which the values fill, and only some of them crossed.
  const auto may_be_box = [&] {
    const ElementType type = arrays.reference.type;
    if (symptoms.cells.count == arrays.run.cells() || symptoms.cells.count == 1) return false;
    const Summary summary =
        SummaryOf(arrays.reference, {.type = type, .fill = arrays.format.reference_fill});
    const double range = summary.Max(type).Real() - summary.Min(type).Real();
    // The two ends of a box are one place, so its values span less than it.
    return worst.error > range + noise && worst.error * kOneWay <= range;
  };
  for (const double period : {2 * std::numbers::pi, 360.0, may_be_box() ? worst.error : 0}) {
    if (period <= noise || std::abs(std::remainder(worst.error, period)) > noise ||
        !Explains(arrays, InRunConvention(arrays, {.period = period}), noise))
      continue;
    const std::string text = ShortestText(period);
    return Cause{"wrapped",
                 "the bad cells are whole periods of " + text + " from the reference's",
                 {"period = " + text}};
  }
  return std::nullopt;
}

std::optional<Cause> FindSigns(const ArrayPair& arrays, double noise) {
  const size_t dimensions = arrays.shape().size();
  const std::string what = IsComplex(arrays.run.type) ? "phase" : "sign";
  Convention convention{.up_to = Convention::UpTo::kSign};
  for (size_t tried = 0; !IsTooLarge(arrays) && tried <= (dimensions > 1 ? dimensions : 0);
       ++tried) {
    if (tried > 0) convention.axis = dimensions - tried;
    if (convention.axis &&
        arrays.run.cells() == static_cast<uint64_t>(arrays.shape()[*convention.axis]))
      continue;
    if (!Explains(arrays, InRunConvention(arrays, convention), noise)) continue;
    if (!convention.axis) {
      return Cause{
          "sign", "every value is the reference's with the other " + what, {"up_to = \"sign\""}};
    }
    const std::string axis = std::to_string(*convention.axis);
    std::string layer = tried == 1 ? "column" : "row";
    if (dimensions > 2) layer = "layer along axis " + axis;
    return Cause{"sign",
                 "each " + layer + " is the reference's, with a " + what + " of its own",
                 {"up_to = \"sign\"\naxis = " + axis}};
  }
  return std::nullopt;
}

std::optional<Cause> FindReordering(const Symptoms& symptoms, const ArrayPair& arrays,
                                    double noise) {
  if (IsTooLarge(arrays)) return std::nullopt;
  const FieldInfo& field = symptoms.pair.run_field();
  const size_t dimensions = arrays.shape().size();
  for (size_t axis = dimensions; axis-- > 0;) {
    auto cause = FindPatternAlong(arrays, axis, noise);
    if (cause && dimensions > 1) cause->sentence += ", along " + AxisName(symptoms.pair, axis);
    if (cause) return cause;
  }
  for (size_t axis = 0; axis < dimensions; ++axis) {
    if (!Explains(arrays, WithRecords(arrays.reference, axis, MatchRecords({&arrays, 1}, axis)),
                  noise))
      continue;
    std::vector<std::string> keys;
    for (const FieldInfo* key : symptoms.keys) {
      if (key->shape[0] == arrays.shape()[axis]) keys.push_back(TomlString(key->name));
    }
    if (keys.empty()) keys.push_back(TomlString(field.name));
    return Cause{"permuted",
                 dimensions == 1 ? "it has the same values in another order"
                                 : "it has the same records in another order, along " +
                                       AxisName(symptoms.pair, axis),
                 {"sort_by = [" + Join(keys, ", ") + "]" +
                  (axis == 0 ? "" : "\naxis = " + std::to_string(axis))}};
  }
  return std::nullopt;
}

}  // namespace stagescope
