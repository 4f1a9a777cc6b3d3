#pragma once

#include <memory>
#include <optional>

#include "trace/trace.hpp"

namespace stagescope {

// Whether `wrap` has found fields in it.
bool IsWrapped(const Trace& trace);

// The run with the cells and shapes that the reference's fields have, as it would have been
// recorded against it. None if nothing changes.
std::optional<Trace> ConformRun(const std::shared_ptr<const Trace>& reference,
                                const std::shared_ptr<const Trace>& run);

}  // namespace stagescope
