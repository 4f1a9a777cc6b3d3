// The summary of a field's whole chunks in one read: each chunk's XXH3-128, and the census.
#include "summary_kernel.hpp"

namespace stagescope::cuda {
namespace {

using Word = unsigned long long;

constexpr unsigned kWarp = 32;
constexpr unsigned kAllLanes = ~0U;
// XXH3 sums the 16 stripes of a 1 KiB block in any order, and then scrambles. So warps sum the
// blocks side by side, and only the 127 scrambles of a chunk are done in turn.
constexpr unsigned kBlocks = kKernelChunkBytes / 1024;
constexpr unsigned kVectorsInBlock = 1024 / sizeof(uint4);
constexpr unsigned kBlocksAtOnce = 4;
constexpr unsigned kVectorsAtOnce = kBlocksAtOnce * kVectorsInBlock / kWarp;
constexpr Word kPrime32 = 0x9E3779B1U;
constexpr Word kPrime64[] = {0x9E3779B185EBCA87U, 0xC2B2AE3D27D4EB4FU};
__constant__ Word kStart[8] = {
    0xC2B2AE3DU,         kPrime64[0], kPrime64[1],         0x165667B19E3779F9U,
    0x85EBCA77C2B2AE63U, 0x85EBCA77U, 0x27D4EB2F165667C5U, kPrime32};

__device__ Word Joined(unsigned low, unsigned high) { return (Word{high} << 32) | low; }

__device__ Word Mixed(Word keyed) { return Word{unsigned(keyed)} * unsigned(keyed >> 32); }

// A vector is two of a stripe's eight lanes, each of which also feeds the other's sum.
__device__ void Accumulate(Word (&sums)[2], uint4 vector, Word even_key, Word odd_key) {
  const Word even = Joined(vector.x, vector.y);
  const Word odd = Joined(vector.z, vector.w);
  sums[0] += odd + Mixed(even ^ even_key);
  sums[1] += even + Mixed(odd ^ odd_key);
}

__device__ void FinishHash(const SummaryJob& job, Word (&sums)[kBlocks][8]) {
  const unsigned lane = threadIdx.x;
  if (lane < 8) {
    const Word key = job.keys.words[16 + lane];
    Word total = kStart[lane];
#pragma unroll 8
    for (unsigned block = 0; block + 1 < kBlocks; ++block) {
      total += sums[block][lane];
      total = (total ^ (total >> 47) ^ key) * kPrime32;
    }
    sums[0][lane] = total + sums[kBlocks - 1][lane];
  }
  __syncwarp();
  if (lane >= 2) return;
  constexpr Word kLowStart = kKernelChunkBytes * kPrime64[0];
  constexpr Word kHighStart = ~(kKernelChunkBytes * kPrime64[1]);
  Word half = lane == 0 ? kLowStart : kHighStart;
  for (unsigned i = 0; i < 8; i += 2) {
    const Word first = sums[0][i] ^ job.keys.merge[lane][i];
    const Word second = sums[0][i + 1] ^ job.keys.merge[lane][i + 1];
    half += (first * second) ^ __umul64hi(first, second);
  }
  half = (half ^ (half >> 37)) * 0x165667919E3779F9U;
  reinterpret_cast<Word*>(job.hashes)[(2 * Word{blockIdx.x}) + lane] = half ^ (half >> 32);
}

__device__ long long OffsetOf(Word cell, const Axes& axes) {
  long long offset = 0;
  for (unsigned axis = 0; axis < axes.count; ++axis) {
    const Word rest = axis + 1 < axes.count ? cell / axes.extents[axis] : 0;
    offset += static_cast<long long>(cell - (rest * axes.extents[axis])) * axes.steps[axis];
    cell = rest;
  }
  return offset;
}

// Numbers are compared by their bits, so one code serves every format and flushes no subnormal.
template <class Bits, class Rank, bool kFloating, unsigned kParts>
struct Census {
  static constexpr unsigned kWidth = 8 * sizeof(Bits);
  static constexpr unsigned kInVector = sizeof(uint4) / sizeof(Bits);
  static constexpr Rank kMask = static_cast<Bits>(~Bits{0});
  static constexpr Rank kSign = Rank{1} << (kWidth - 1);

  __device__ static Rank RankOf(Rank bits, const SummaryJob& job) {
    if (!kFloating) return bits ^ Rank(job.sign);
    return bits ^ (((Rank{0} - (bits >> (kWidth - 1))) & kMask) | kSign);
  }

  __device__ static Rank Number(uint4 vector, unsigned i) {
    const unsigned words[] = {vector.x, vector.y, vector.z, vector.w};
    if constexpr (kWidth == 64) {
      return Joined(words[2 * i], words[(2 * i) + 1]);
    } else {
      return (words[i * kWidth / 32] >> (i * kWidth % 32)) & kMask;
    }
  }

  // The usual case. False, with nothing counted, if there may be fill or a value is not finite.
  __device__ bool AddPlain(const uint4 (&vectors)[kVectorsAtOnce], const SummaryJob& job) {
    Rank least = kMask;
    Rank most = 0;
#pragma unroll
    for (const uint4& vector : vectors) {
#pragma unroll
      for (unsigned i = 0; i < kInVector; ++i) {
        const Rank rank = RankOf(Number(vector, i), job);
        least = min(least, rank);
        most = max(most, rank);
      }
    }
    const Rank infinity = Rank(job.infinity);
    if (kFloating && (most >= RankOf(infinity, job) || least <= RankOf(infinity | kSign, job))) {
      return false;
    }
    // The ranks of the two zeros are neighbours.
    const Rank fill = RankOf(Rank(job.fill[0]), job);
    if (job.has_fill && fill >= least - (least > 0) && fill - (fill > 0) <= most) return false;
    lowest = min(lowest, least);
    highest = max(highest, most);
    return true;
  }

  __device__ void AddCell(const Bits* parts, Word cell, const SummaryJob& job) {
    unsigned kind = 3;
    bool is_fill = job.has_fill;
#pragma unroll
    for (unsigned part = kParts; part-- > 0;) {
      const Rank bits = parts[part];
      const Rank magnitude = bits & ~kSign;
      const bool both_zero = kFloating && ((bits | Rank(job.fill[part])) & ~kSign) == 0;
      is_fill = is_fill && (bits == Rank(job.fill[part]) || both_zero);
      if (kFloating && magnitude > job.infinity) kind = 0;
      if (kFloating && magnitude == job.infinity && kind != 0) kind = bits == magnitude ? 1 : 2;
    }
    if (kind < 3) {
      const Word position = job.positions.count == 0 ? cell : OffsetOf(cell, job.positions);
#pragma unroll
      for (unsigned each = 0; each < 3; ++each) {
        special[each] += each == kind;
        if (each == kind) first[each] = min(first[each], position);
      }
    } else if (is_fill) {
      ++fill_cells;
    } else {
#pragma unroll
      for (unsigned part = 0; part < kParts; ++part) {
        lowest = min(lowest, RankOf(parts[part], job));
        highest = max(highest, RankOf(parts[part], job));
      }
    }
  }

  Rank lowest = kMask;
  Rank highest = 0;
  unsigned fill_cells = 0;
  unsigned special[3] = {};
  Word first[3] = {~Word{0}, ~Word{0}, ~Word{0}};
};

__device__ void Raise(uint64_t& total, Word value) {
  if (!__any_sync(kAllLanes, value != 0)) return;
  for (unsigned step = 1; step < kWarp; step *= 2) {
    value = max(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  // Few warps beat what is there, and a stale read only costs an atomic.
  if (threadIdx.x % kWarp == 0 && value > __ldcg(reinterpret_cast<Word*>(&total))) {
    atomicMax(reinterpret_cast<Word*>(&total), value);
  }
}

__device__ void Increase(uint64_t& total, unsigned count) {
  if (!__any_sync(kAllLanes, count != 0)) return;
  for (unsigned step = 1; step < kWarp; step *= 2) count += __shfl_xor_sync(kAllLanes, count, step);
  if (threadIdx.x % kWarp == 0) atomicAdd(reinterpret_cast<Word*>(&total), Word{count});
}

template <class Bits, class Rank, bool kFloating, unsigned kParts = 1>
__device__ void SummarizeChunk(const SummaryJob& job) {
  using Counter = Census<Bits, Rank, kFloating, kParts>;
  constexpr unsigned kCellsInVector = Counter::kInVector / kParts;
  __shared__ Word block_sums[kBlocks][8];
  const unsigned lane = threadIdx.x % kWarp;
  const unsigned pair = 2 * (lane % 4);
  const unsigned word = (lane / 4) + pair;
  const Word keys[] = {job.keys.words[word], job.keys.words[word + 1], job.keys.words[word + 8],
                       job.keys.words[word + 9]};
  const auto* all = reinterpret_cast<const uint4*>(job.chunks);
  Counter census;
  for (unsigned block = threadIdx.x / kWarp * kBlocksAtOnce; block < kBlocks;
       block += kKernelThreads / kWarp * kBlocksAtOnce) {
    const Word start = (((Word{blockIdx.x} * kBlocks) + block) * kVectorsInBlock) + lane;
    uint4 vectors[kVectorsAtOnce];
#pragma unroll
    for (unsigned i = 0; i < kVectorsAtOnce; ++i) vectors[i] = __ldg(all + start + (i * kWarp));
#pragma unroll
    for (unsigned i = 0; i < kBlocksAtOnce; ++i) {
      const bool is_last_stripe = block + i == kBlocks - 1 && lane >= kWarp - 4;
      Word sums[2] = {};
      Accumulate(sums, vectors[2 * i], keys[0], keys[1]);
      Accumulate(sums, vectors[(2 * i) + 1], is_last_stripe ? job.keys.last_stripe[pair] : keys[2],
                 is_last_stripe ? job.keys.last_stripe[pair + 1] : keys[3]);
      // Half of the threads go on with the even lane's sum, and half with the odd one's.
      const bool takes_odd = (lane & 4) != 0;
      Word sum = (takes_odd ? sums[1] : sums[0]) +
                 __shfl_xor_sync(kAllLanes, takes_odd ? sums[0] : sums[1], 4);
      sum += __shfl_xor_sync(kAllLanes, sum, 8);
      sum += __shfl_xor_sync(kAllLanes, sum, 16);
      if (lane < 8) block_sums[block + i][pair + takes_odd] = sum;
    }
    if (census.AddPlain(vectors, job)) continue;
#pragma unroll 1
    for (unsigned i = 0; i < kVectorsAtOnce * kCellsInVector; ++i) {
      const Word cell =
          ((start + (i / kCellsInVector * kWarp)) * kCellsInVector) + (i % kCellsInVector);
      census.AddCell(reinterpret_cast<const Bits*>(all) + (cell * kParts), job.first_cell + cell,
                     job);
    }
  }
  __syncthreads();
  if (threadIdx.x < kWarp) FinishHash(job, block_sums);
  Totals& totals = *reinterpret_cast<Totals*>(job.totals);
  Raise(totals.not_min, ~Word{census.lowest});
  Raise(totals.max, census.highest);
  Increase(totals.fill, census.fill_cells);
#pragma unroll
  for (unsigned kind = 0; kFloating && kind < 3; ++kind) {
    Increase(totals.special[kind], census.special[kind]);
    Raise(totals.not_first[kind], ~census.first[kind]);
  }
}

template <class Part>
__device__ void GatherCell(const GatherJob& job, Word cell) {
  const auto* from =
      reinterpret_cast<const Part*>(job.from + OffsetOf(job.first_cell + cell, job.axes));
  for (unsigned part = 0; part < job.parts; ++part) {
    reinterpret_cast<Part*>(job.to)[(cell * job.parts) + part] = from[part];
  }
}

}  // namespace

#define STAGESCOPE_SUMMARY_KERNEL(name, ...)                      \
  extern "C" __global__ void __launch_bounds__(kKernelThreads, 3) \
      name(const __grid_constant__ SummaryJob job) {              \
    SummarizeChunk<__VA_ARGS__>(job);                             \
  }

STAGESCOPE_SUMMARY_KERNEL(stagescope_summarize_integer1, uint8_t, unsigned, false)
STAGESCOPE_SUMMARY_KERNEL(stagescope_summarize_integer2, uint16_t, unsigned, false)
STAGESCOPE_SUMMARY_KERNEL(stagescope_summarize_integer4, unsigned, unsigned, false)
STAGESCOPE_SUMMARY_KERNEL(stagescope_summarize_integer8, Word, Word, false)
STAGESCOPE_SUMMARY_KERNEL(stagescope_summarize_real2, uint16_t, unsigned, true)
STAGESCOPE_SUMMARY_KERNEL(stagescope_summarize_real4, unsigned, unsigned, true)
STAGESCOPE_SUMMARY_KERNEL(stagescope_summarize_real8, Word, Word, true)
STAGESCOPE_SUMMARY_KERNEL(stagescope_summarize_complex4, unsigned, unsigned, true, 2)
STAGESCOPE_SUMMARY_KERNEL(stagescope_summarize_complex8, Word, Word, true, 2)

extern "C" __global__ void stagescope_gather(const __grid_constant__ GatherJob job) {
  const Word cell = (Word{blockIdx.x} * kKernelThreads) + threadIdx.x;
  if (cell >= job.cells) return;
  if (job.part_bytes == 1) GatherCell<uint8_t>(job, cell);
  if (job.part_bytes == 2) GatherCell<uint16_t>(job, cell);
  if (job.part_bytes == 4) GatherCell<unsigned>(job, cell);
  if (job.part_bytes == 8) GatherCell<Word>(job, cell);
}

}  // namespace stagescope::cuda
