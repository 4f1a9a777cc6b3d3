#pragma once

#include <cstddef>
#include <optional>

#include "kernels/cells.hpp"
#include "kernels/error_stats.hpp"
#include "kernels/target.hpp"

namespace stagescope {

// Compares `cells` consecutive cells in one pass. Both pointers are aligned for their types.
// Integers that are equal bit for bit are counted and not measured, so their scales may be low.
ErrorStats MeasureError(const CellFormat& format, const std::byte* reference, const std::byte* run,
                        size_t cells, const std::optional<Tolerance>& tolerance,
                        Target target = BestTarget());

}  // namespace stagescope
