#include "device/cuda_summary.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/limits.hpp"
#include "device/backend.hpp"

namespace stagescope::cuda {
namespace {

static_assert(kKernelChunkBytes == kChunkBytes && kKernelDimensions == kMaxDimensions);

constexpr uint64_t kPieceBytes = uint64_t{8} << 30U;
constexpr uint64_t kGatheredBytes = uint64_t{64} << 20U;
constexpr uint64_t kTotalsBytes = 128;
constexpr uint64_t kResultBytes = kTotalsBytes + (kPieceBytes / kChunkBytes * sizeof(Hash));

HashKeys ReadKeys() {
  const auto secret = HashSecret();
  HashKeys keys{};
  std::memcpy(keys.words, secret.data(), sizeof keys.words);
  std::memcpy(keys.last_stripe, &secret[121], sizeof keys.last_stripe);
  std::memcpy(keys.merge[0], &secret[11], sizeof keys.merge[0]);
  std::memcpy(keys.merge[1], &secret[117], sizeof keys.merge[1]);
  return keys;
}

Axes AxesOf(const FieldInfo& field, const Shape& steps) {
  Axes axes{static_cast<uint32_t>(field.shape.size())};
  for (size_t i = 0; i < axes.count; ++i) {
    const size_t axis = NthFastestAxis(i, axes.count, field.order);
    axes.extents[i] = static_cast<uint64_t>(field.shape[axis]);
    axes.steps[i] = steps[axis];
  }
  return axes;
}

SummaryJob JobFor(const FieldInfo& field) {
  static const HashKeys keys = ReadKeys();
  const ElementType part = ComponentType(field.type);
  const size_t size = SizeOf(part);
  SummaryJob job{.keys = keys};
  if (IsFloating(part) || IsSignedInteger(part)) job.sign = uint64_t{1} << ((8 * size) - 1);
  if (IsFloating(part)) job.infinity = job.sign - (uint64_t{1} << Traits(part).mantissa_bits);
  if (field.fill && !(IsFloating(part) && Classify(*field.fill))) {
    job.has_fill = 1;
    std::memcpy(&job.fill[0], field.fill->bytes.data(), size);
    std::memcpy(&job.fill[1], &field.fill->bytes[size], size);
  }
  if (field.order != Order::kRowMajor) {
    job.positions = AxesOf(field, DenseStrides(field.shape, Order::kRowMajor));
  }
  return job;
}

std::string KernelFor(ElementType type) {
  const char* family = IsFloating(type) ? "real" : "integer";
  return std::string("stagescope_summarize_") + (IsComplex(type) ? "complex" : family) +
         std::to_string(SizeOf(ComponentType(type)));
}

CellCensus CensusOf(const Totals& totals, const SummaryJob& job, ElementType type, uint64_t cells) {
  const ElementType part = ComponentType(type);
  const auto number = [&](uint64_t rank) {
    const uint64_t bits = IsFloating(part) && (rank & job.sign) == 0 ? ~rank : rank ^ job.sign;
    return Summarize(part, reinterpret_cast<const std::byte*>(&bits), 1, std::nullopt).min;
  };
  CellCensus census{.ordinary = cells - totals.fill, .fill = totals.fill};
  for (size_t kind = 0; kind < kSpecialKinds; ++kind) {
    census.special[kind] = totals.special[kind];
    census.ordinary -= totals.special[kind];
  }
  census.min = number(~totals.not_min);
  census.max = number(totals.max);
  return census;
}

}  // namespace

// A device that has no code or no memory for us is no failure: the host then does the work.
bool Summarizer::Prepare(bool gathers) {
  if (!std::exchange(tried_module_, true) &&
      driver_.load_module(&module_, BesideOwnLibrary(kSummaryKernels).c_str()) != 0) {
    module_ = nullptr;
  }
  return module_ != nullptr && (results_ != 0 || driver_.allocate(&results_, kResultBytes) == 0) &&
         (pinned_ != nullptr ||
          driver_.allocate_pinned(&pinned_, kChunkBytes + kResultBytes, 0) == 0) &&
         (!gathers || gathered_ != 0 || driver_.allocate(&gathered_, kGatheredBytes) == 0);
}

void Summarizer::Launch(const std::string& kernel, uint64_t blocks, void* job, void* stream) {
  void*& function = kernels_[kernel];
  if (function == nullptr) Require(driver_.module_function(&function, module_, kernel.c_str()));
  Require(driver_.launch(function, static_cast<unsigned>(blocks), 1, 1, kKernelThreads, 1, 1, 0,
                         stream, &job, nullptr));
}

void Summarizer::Gather(uint64_t address, const FieldInfo& field, uint64_t offset, uint64_t bytes,
                        void* stream) {
  GatherJob job{.from = address,
                .to = gathered_,
                .first_cell = offset / SizeOf(field.type),
                .cells = bytes / SizeOf(field.type),
                .parts = static_cast<uint32_t>(ComponentCount(field.type)),
                .part_bytes = static_cast<uint32_t>(SizeOf(ComponentType(field.type))),
                .axes = AxesOf(field, field.strides)};
  Launch("stagescope_gather", (job.cells + kKernelThreads - 1) / kKernelThreads, &job, stream);
}

std::optional<Summary> Summarizer::Summarize(uint64_t address, const FieldInfo& field,
                                             void* stream) {
  const size_t size = SizeOf(field.type);
  const auto part_size = static_cast<int64_t>(SizeOf(ComponentType(field.type)));
  const auto is_aligned = [part_size](int64_t bytes) { return bytes % part_size == 0; };
  // A misaligned read would ruin the program's context, and no kernel knows float8.
  if (field.bytes() < kChunkBytes || IsFloat8(field.type) ||
      !is_aligned(static_cast<int64_t>(address)) ||
      !std::ranges::all_of(field.strides, is_aligned)) {
    return std::nullopt;
  }
  const bool gathers = address % 16 != 0 || !IsDense(field.shape, field.strides, field.order,
                                                     static_cast<int64_t>(size));
  const std::scoped_lock lock(mutex_);
  if (!Prepare(gathers)) return std::nullopt;

  auto* const tail = static_cast<std::byte*>(pinned_);
  std::byte* const results = tail + kChunkBytes;
  SummaryJob job = JobFor(field);
  job.totals = results_;
  job.hashes = results_ + kTotalsBytes;
  SummaryBuilder summary(field);
  const uint64_t piece = gathers ? kGatheredBytes : kPieceBytes;
  for (uint64_t offset = 0; offset < field.bytes(); offset += piece) {
    const uint64_t bytes = std::min(piece, field.bytes() - offset);
    const uint64_t chunks = bytes / kChunkBytes;
    const uint64_t tail_bytes = bytes % kChunkBytes;
    job.chunks = gathers ? gathered_ : address + offset;
    job.first_cell = offset / size;
    Require(driver_.fill(results_, 0, kTotalsBytes, stream));
    if (gathers) Gather(address, field, offset, bytes, stream);
    if (chunks > 0) Launch(KernelFor(field.type), chunks, &job, stream);
    Require(driver_.download(results, results_, kTotalsBytes + (chunks * sizeof(Hash)), stream));
    if (tail_bytes > 0) {
      Require(driver_.download(tail, job.chunks + bytes - tail_bytes, tail_bytes, stream));
    }
    Require(driver_.synchronize_stream(stream));
    const auto& totals = *reinterpret_cast<const Totals*>(results);
    summary.AddWhole({reinterpret_cast<const Hash*>(results + kTotalsBytes), chunks},
                     CensusOf(totals, job, field.type, chunks * kChunkBytes / size),
                     {~totals.not_first[0], ~totals.not_first[1], ~totals.not_first[2]});
    if (tail_bytes > 0) summary.Add(tail, tail_bytes);
  }
  return summary.Finish();
}

}  // namespace stagescope::cuda
