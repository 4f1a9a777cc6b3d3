#include "server/held_field.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

namespace stagescope {
namespace {

constexpr uint64_t kLeastHeldBytes = uint64_t{64} << 20U;
constexpr uint64_t kMostHeldBytes = uint64_t{4} << 30U;
constexpr uint64_t kCellsAtOnce = uint64_t{4} << 20U;

bool IsWorthHolding(const std::vector<ArrayView>& views) {
  uint64_t bytes = 0;
  for (const ArrayView& view : views) bytes += view.cells() * SizeOf(view.type);
  const auto memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::ranges::count_if(views.front().shape, [](int64_t extent) { return extent > 1; }) >
             2 &&
         bytes >= kLeastHeldBytes && bytes <= std::min(kMostHeldBytes, memory / 4);
}

ArrayView InMemory(const ArrayView& view, const std::stop_token& stop) {
  const size_t size = SizeOf(view.type);
  const auto buffer = std::make_shared<Buffer>();
  std::byte* data = buffer->Reserve(view.cells() * size);
  // Small pages would cost as much as the copy.
  const size_t to_page =
      (0 - reinterpret_cast<uintptr_t>(data)) % static_cast<size_t>(getpagesize());
  if (view.cells() * size > to_page)
    madvise(data + to_page, (view.cells() * size) - to_page, MADV_HUGEPAGE);
  const Order order = view.natural_order();
  for (uint64_t first = 0; first < view.cells() && !stop.stop_requested(); first += kCellsAtOnce) {
    view.CopyRange(order, first, std::min(first + kCellsAtOnce, view.cells()),
                   data + (first * size));
  }
  return {ReaderOf([buffer, data](uint64_t offset, size_t, Buffer&) { return data + offset; }),
          view.type, view.shape, DenseStrides(view.shape, order)};
}

}  // namespace

struct HeldField::Copy {
  std::vector<ArrayView> views;
  std::atomic<bool> is_whole = false;
};

std::vector<ArrayView> HeldField::Hold(CaptureId capture, std::vector<ArrayView> views) {
  if (!IsWorthHolding(views)) return views;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(capture_, capture) == capture) return copy_->is_whole ? copy_->views : views;
  copier_ = {};
  copy_ = std::make_shared<Copy>();
  copier_ = std::jthread([copy = copy_, views](const std::stop_token& stop) {
    try {
      for (const ArrayView& view : views) copy->views.push_back(InMemory(view, stop));
      copy->is_whole = !stop.stop_requested();
    } catch (const std::exception&) {
      copy->views.clear();  // A slice that needs what could not be read reports that itself.
    }
  });
  return views;
}

void HeldField::Release() {
  const std::scoped_lock lock(mutex_);
  copier_ = {};
  copy_.reset();
  capture_ = kNone;
}

}  // namespace stagescope
