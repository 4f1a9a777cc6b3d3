#pragma once

#include <cstdint>

// What the host and the kernels of summary_kernel.cu pass each other.
namespace stagescope::cuda {

inline constexpr unsigned kKernelThreads = 256;
inline constexpr uint64_t kKernelChunkBytes = uint64_t{128} << 10U;
inline constexpr unsigned kKernelDimensions = 16;

// The secret of XXH3, as the words that each step reads.
struct HashKeys {
  uint64_t words[24];
  uint64_t last_stripe[8];
  uint64_t merge[2][8];
};

// From the fastest axis to the slowest. A cell's index, times `steps`, gives its offset.
struct Axes {
  uint32_t count;
  uint64_t extents[kKernelDimensions];
  int64_t steps[kKernelDimensions];
};

// All start at 0 and only grow, so what should be least is kept as its complement. Extremes are
// ranks: a number's bits, rearranged so that they compare as unsigned integers.
struct Totals {
  uint64_t not_min;
  uint64_t max;
  uint64_t fill;
  uint64_t special[3];
  uint64_t not_first[3];
};

// One block of threads takes one chunk.
struct SummaryJob {
  uint64_t chunks;  // On the device, and aligned to 16 bytes; as are the next two.
  uint64_t hashes;
  uint64_t totals;
  uint64_t first_cell;
  uint64_t sign;      // The sign bit, or 0 for an unsigned type.
  uint64_t infinity;  // Its bits, for a floating-point type.
  uint64_t fill[2];
  uint32_t has_fill;
  Axes positions;  // Steps in row-major cells. None if that is how the cells are stored.
  HashKeys keys;
};

// One thread takes one cell.
struct GatherJob {
  uint64_t from;
  uint64_t to;
  uint64_t first_cell;
  uint64_t cells;
  uint32_t parts;
  uint32_t part_bytes;
  Axes axes;  // Steps in bytes.
};

}  // namespace stagescope::cuda
