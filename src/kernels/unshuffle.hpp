#pragma once

#include <cstddef>

#include "kernels/target.hpp"

namespace stagescope {

// `planes` has the first byte of every cell, then the second of every cell, and so on.
void Unshuffle(const std::byte* planes, size_t cells, size_t cell_bytes, std::byte* out,
               Target target = BestTarget());

}  // namespace stagescope
