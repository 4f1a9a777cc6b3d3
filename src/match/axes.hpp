#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ledger/notice.hpp"
#include "trace/view.hpp"

// Matching the axes of a field whose two sides list them in different orders.
namespace stagescope {

// As for numpy's transpose of the reference. Empty if it is to stay as it is.
using Permutation = std::vector<size_t>;

// Axes pair by their names. Without names they are reversed if one side is Fortran's, the other is
// row-major, and only the reversed shape fits. A shape that fits either way follows the others.
class AxisMatcher {
 public:
  explicit AxisMatcher(bool ignores_unit_axes) : ignores_unit_axes_(ignores_unit_axes) {}

  void Observe(const FieldInfo& reference, const FieldInfo& run);
  [[nodiscard]] Permutation Match(const FieldInfo& reference, const FieldInfo& run) const;

 private:
  // Whether the shape fits as it is, and whether it does in reverse.
  [[nodiscard]] std::pair<bool, bool> Fits(const FieldInfo& reference, const FieldInfo& run) const;

  bool ignores_unit_axes_;
  bool saw_reversed_ = false;
  bool saw_straight_ = false;
};

FieldInfo Permuted(FieldInfo field, const Permutation& axes);

// The reference with the run's order of axes, and a note on that; none if nothing changes.
std::optional<std::pair<Trace, Notice>> AlignAxes(const std::shared_ptr<const Trace>& reference,
                                                  const Trace& run);

}  // namespace stagescope
