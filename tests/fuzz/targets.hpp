#pragma once

#include <string_view>

namespace stagescope::fuzz {

// Gives the bytes to one of our parsers, and uses what it makes of them. It returns unless it has
// found a bug, and writes to the working directory. The targets are trace, serialbox, npy, npz,
// safetensors, shards, table, netcdf, selectors and viewer.
void Run(std::string_view target, std::string_view bytes);

}  // namespace stagescope::fuzz
