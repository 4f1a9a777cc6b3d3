#include "base/scratch_pages.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <mutex>

#include "base/error.hpp"

namespace stagescope {
namespace {

// Fresh pages cost more than filling them, so the last few are used again.
struct Spares {
  static constexpr size_t kMostBytes = size_t{128} << 20U;
  static constexpr size_t kMostCount = 64;

  std::mutex mutex;
  std::deque<std::pair<size_t, Buffer>> buffers;
  size_t bytes = 0;

  static Spares& Get() {
    static auto& spares = *new Spares;
    return spares;
  }
};

}  // namespace

ScratchPages::ScratchPages(size_t bytes, bool is_on_disk) : bytes_(bytes), is_on_disk_(is_on_disk) {
  constexpr size_t kHugePage = size_t{2} << 20U;
  if (!is_on_disk) {
    Spares& spares = Spares::Get();
    std::unique_lock lock(spares.mutex);
    const auto spare = std::ranges::find(spares.buffers, bytes, &std::pair<size_t, Buffer>::first);
    if (spare != spares.buffers.end()) {
      memory_ = std::move(spare->second);
      spares.bytes -= bytes;
      spares.buffers.erase(spare);
    }
    lock.unlock();
    data_ = memory_.Reserve(bytes);
    const size_t skipped = (0 - reinterpret_cast<uintptr_t>(data_)) % kHugePage;
    if (bytes >= 4 * kHugePage)
      madvise(data_ + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
    return;
  }
  const File file = File::Temporary();
  // Reserved now, since a full disk would later be a signal.
  errno = posix_fallocate(file.descriptor(), 0, static_cast<off_t>(bytes));
  void* mapped =
      errno != 0 ? MAP_FAILED
                 : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
  if (mapped == MAP_FAILED) {
    throw Error(SystemFailure("unpack " + std::to_string(bytes) + " bytes into", file.path()) +
                ". Set TMPDIR");
  }
  data_ = static_cast<std::byte*>(mapped);
}

ScratchPages::ScratchPages(const File& file) : bytes_(file.Size()), is_on_disk_(true) {
  void* mapped = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                      file.descriptor(), 0);
  if (mapped == MAP_FAILED) throw Error(SystemFailure("map", file.path()));
  data_ = static_cast<std::byte*>(mapped);
}

ScratchPages::~ScratchPages() {
  if (is_on_disk_) munmap(data_, bytes_);
  if (is_on_disk_ || bytes_ > Spares::kMostBytes) return;
  Spares& spares = Spares::Get();
  const std::scoped_lock lock(spares.mutex);
  spares.buffers.emplace_front(bytes_, std::move(memory_));
  for (spares.bytes += bytes_;
       spares.bytes > Spares::kMostBytes || spares.buffers.size() > Spares::kMostCount;
       spares.buffers.pop_back())
    spares.bytes -= spares.buffers.back().first;
}

}  // namespace stagescope
