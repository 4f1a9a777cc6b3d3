#include "models/arena.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace stagescope::models {
namespace {

constexpr size_t kGrain = 64;
constexpr size_t kBlockBytes = size_t{256} << 20U;

size_t InGrains(size_t bytes) { return ((bytes / kGrain) + 1) * kGrain; }

class ArenaArray : public ArrayReader {
 public:
  explicit ArenaArray(size_t bytes) : bytes_(bytes), data_(arena_->Allocate(bytes)) {}
  ~ArenaArray() override { arena_->Free(data_, bytes_); }
  ArenaArray(const ArenaArray&) = delete;
  ArenaArray& operator=(const ArenaArray&) = delete;

  const std::byte* Read(uint64_t offset, size_t /*size*/, Buffer& /*scratch*/) const override {
    return data_ + offset;
  }

 private:
  std::shared_ptr<Arena> arena_ = Arena::Shared();
  size_t bytes_;
  std::byte* data_;
};

}  // namespace

std::shared_ptr<Arena> Arena::Shared() {
  static std::mutex mutex;
  static std::weak_ptr<Arena> known;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Arena> arena = known.lock();
  if (!arena) known = arena = std::make_shared<Arena>();
  return arena;
}

Arena::~Arena() {
  for (const std::span<std::byte> block : blocks_) munmap(block.data(), block.size());
}

std::byte* Arena::Allocate(size_t bytes) {
  bytes = InGrains(bytes);
  const std::scoped_lock lock(mutex_);
  // The tightest, so that pages which have never been touched come last.
  auto best = std::ranges::min_element(
      free_, {}, [&](const auto& range) { return range.second < bytes ? SIZE_MAX : range.second; });
  if (best == free_.end() || best->second < bytes) {
    const size_t size = std::max(bytes, kBlockBytes);
    void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    madvise(block, size, MADV_HUGEPAGE);
    blocks_.emplace_back(static_cast<std::byte*>(block), size);
    best = free_.emplace(blocks_.back().data(), size).first;
  }
  const auto [data, size] = *best;
  free_.erase(best);
  if (size > bytes) free_[data + bytes] = size - bytes;
  return data;
}

void Arena::Free(std::byte* data, size_t bytes) {
  bytes = InGrains(bytes);
  const std::scoped_lock lock(mutex_);
  if (const auto after = free_.extract(data + bytes)) bytes += after.mapped();
  const auto own = free_.emplace(data, bytes).first;
  if (own == free_.begin()) return;
  auto& [start, size] = *std::prev(own);
  if (start + size != data) return;
  size += bytes;
  free_.erase(own);
}

std::shared_ptr<const ArrayReader> LastingArray(size_t bytes) {
  return std::make_shared<ArenaArray>(bytes);
}

}  // namespace stagescope::models
