#include "record/wrapped/allocations.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace stagescope::wrapped {
namespace {

// malloc maps a larger block afresh, so it holds zeros, and to look would be slow.
constexpr size_t kLargestReused = size_t{32} << 20U;

}  // namespace

Allocations& Allocations::Get() {
  static auto* const allocations = new Allocations;
  return *allocations;
}

void Allocations::Add(Span block, bool is_set) {
  if (block.begin == 0 || block.end <= block.begin) return;
  {
    const std::scoped_lock lock(mutex_);
    auto first = ends_.lower_bound(block.begin);
    if (first != ends_.begin() && std::prev(first)->second > block.begin) --first;
    ends_.emplace_hint(ends_.erase(first, ends_.lower_bound(block.end)), block.begin, block.end);
  }
  if (block.end - block.begin > kLargestReused) return;
  ForEachPart(block, [&](Address page, size_t offset, size_t size) {
    static constexpr std::array<std::byte, kPageBytes> kZeros{};
    const std::byte* bytes = BytesAt(page + offset);
    const bool has_any = !is_set && std::memcmp(bytes, kZeros.data(), size) != 0;
    Leftovers* left = LeftoversOf(page, has_any);
    if (left == nullptr) return;
    std::fill_n(&left->is_left[offset], size, has_any);
    if (has_any) std::memcpy(&left->bytes[offset], bytes, size);
  });
}

Span Allocations::Remove(Address begin) {
  const std::scoped_lock lock(mutex_);
  const auto removed = ends_.extract(begin);
  return removed ? Span{begin, removed.mapped()} : Span{};
}

std::optional<Span> Allocations::Around(Address address) {
  const std::scoped_lock lock(mutex_);
  const auto next = ends_.upper_bound(address);
  if (next == ends_.begin() || std::prev(next)->second <= address) return std::nullopt;
  return Span{std::prev(next)->first, std::prev(next)->second};
}

Address Allocations::NextAfter(Address address) {
  const std::scoped_lock lock(mutex_);
  const auto next = ends_.upper_bound(address);
  return next == ends_.end() ? ~Address{0} : next->first;
}

bool Leftovers::Holds(Address address, size_t size) const {
  const size_t offset = address % kPageBytes;
  const std::byte* now = BytesAt(address);
  return is_left[offset] &&
         std::memcmp(&bytes[offset], now, std::min(size, kPageBytes - offset)) == 0 &&
         std::any_of(now, now + size, [](std::byte byte) { return byte != std::byte{}; });
}

void Allocations::MarkSet(Span span) {
  ForEachPart(span, [&](Address page, size_t offset, size_t size) {
    if (Leftovers* left = LeftoversOf(page, false))
      std::fill_n(&left->is_left[offset], size, false);
  });
}

bool Allocations::IsLeftOver(Span span) {
  const Leftovers* left = LeftoversOf(span.begin - (span.begin % kPageBytes), false);
  return left != nullptr && left->Holds(span.begin, span.end - span.begin);
}

Leftovers* Allocations::LeftoversOf(Address page, bool creates) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = leftovers_.find(page); found != leftovers_.end())
    return found->second.get();
  if (!creates) return nullptr;
  ++generation_;
  return (leftovers_[page] = std::make_unique<Leftovers>()).get();
}

bool IsReadable(Span span) {
  if (span.begin < kPageBytes || span.end < span.begin) return false;
  const auto block = Allocations::Get().Around(span.begin);
  if (block && span.end <= block->end) return true;
  bool is_readable = true;
  // The kernel reads the mask before it refuses the request, so this changes nothing.
  constexpr int kNoSuchRequest = -1;
  for (Address page = span.begin - (span.begin % kPageBytes); is_readable && page < span.end;
       page += kPageBytes) {
    is_readable = syscall(SYS_rt_sigprocmask, kNoSuchRequest, page, nullptr, _NSIG / 8) != 0 &&
                  errno != EFAULT;
  }
  return is_readable;
}

bool IsOnStack(Address address) {
  thread_local const Span kStack = [] {
    pthread_attr_t attributes;
    void* lowest = nullptr;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return Span{};
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    // With no limit, the first thread's stack is said to reach down to the heap.
    constexpr size_t kLargestStack = size_t{64} << 30U;
    const Address top = reinterpret_cast<Address>(lowest) + size;
    return Span{top - std::min(size, kLargestStack), top};
  }();
  return kStack.Holds(address);
}

}  // namespace stagescope::wrapped
