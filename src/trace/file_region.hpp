#pragma once

#include <memory>

#include "base/file.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// An array that lies in a file as it is, or with the bytes of each `swapped`-byte number reversed.
// Throws DamageError if the file is too short.
std::shared_ptr<const ArrayReader> FileRegion(std::shared_ptr<const File> file, uint64_t start,
                                              uint64_t bytes, size_t swapped = 1);

void SwapBytes(std::span<std::byte> bytes, size_t word);
void RequireBytes(const File& file, uint64_t start, uint64_t bytes);

}  // namespace stagescope
