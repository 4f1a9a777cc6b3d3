#include "models/idle_rows.hpp"

#include <algorithm>
#include <cmath>

namespace stagescope::models {
namespace {

// None if all are.
std::vector<uint64_t> RowsFarOff(const ArrayView& expected, const ArrayView& values) {
  const auto width = static_cast<size_t>(values.shape.back());
  const ArrayView dense = LastingCopy(expected);
  std::vector<double> theirs(width);
  std::vector<double> ours(width);
  std::vector<uint64_t> rows;
  for (uint64_t row = 0; row < values.cells() / width; ++row) {
    ToDoubles(dense.type, BytesOf(dense) + (row * width * SizeOf(dense.type)), width,
              theirs.data());
    ToDoubles(values.type, BytesOf(values) + (row * width * SizeOf(values.type)), width,
              ours.data());
    double size = 0;
    double error = 0;
    for (size_t i = 0; i < width; ++i) {
      size += std::abs(theirs[i]);
      error += std::abs(ours[i] - theirs[i]);
    }
    if (!(error <= kRival * size)) rows.push_back(row);
  }
  return rows.size() * width == values.cells() ? std::vector<uint64_t>() : rows;
}

}  // namespace

IdleRows FindIdleRows(const Model& model, const Pass& reference, const Pass& watched,
                      const Trial& trial) {
  // A result that is a class or a token would hide most faults.
  const auto last =
      std::ranges::find_if(watched.taps().rbegin(), watched.taps().rend(), [](const Tap& tap) {
        return IsFloating(tap.field.type) && tap.field.cells() >= kEnoughCells &&
               (tap.role == Role::kResult ||
                (tap.role == Role::kOutput && tap.field.name.starts_with("output")));
      });
  if (last == watched.taps().rend()) return {};
  IdleRows idle;
  std::unordered_map<std::string, ArrayView> expected;
  for (const Finding& finding : trial.diff.findings) {
    const uint32_t id = trial.TapOf(finding.result);
    const Tap& tap = trial.port().pass().taps()[id];
    const IsolatedPass::Use& use = trial.port().uses()[id];
    // State, such as a cache, is read by a later call.
    const bool is_handed_on = tap.role == Role::kInput ||
                              (tap.role == Role::kOutput && tap.field.name.starts_with("output"));
    if (!is_handed_on || !use.is_replaced || tap.field.shape.size() < 2 ||
        IsComplex(tap.field.type))
      return {};
    expected[tap.key] = use.link->fit->Of(reference.taps()[use.value].values);
    idle[tap.key] = RowsFarOff(expected[tap.key], tap.values);
    if (idle[tap.key].empty() || tap.key == last->key) return {};
  }
  ArrayPool pool;
  Pass mended(&pool, [&](Tap& tap, const ArrayView& given) -> std::optional<ArrayView> {
    tap.values.reader.reset();
    const auto rows = idle.find(tap.key);
    if (rows == idle.end() || given.shape != expected[tap.key].shape) return std::nullopt;
    return WithRowsOf(expected[tap.key], rows->second, given);
  });
  model(mended);
  const bool has_no_effect = std::ranges::all_of(watched.taps(), [&](const Tap& tap) {
    const Tap* other = mended.Find(tap.key);
    return (tap.role != Role::kResult && &tap != &*last) ||
           (other != nullptr && other->summary.hash == tap.summary.hash);
  });
  return has_no_effect ? idle : IdleRows();
}

}  // namespace stagescope::models
