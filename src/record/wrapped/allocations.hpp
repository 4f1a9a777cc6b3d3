#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

namespace stagescope::wrapped {

using Address = uintptr_t;
inline constexpr size_t kPageBytes = 4096;

inline std::byte* BytesAt(Address address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

struct Span {
  Address begin = 0;
  Address end = 0;

  [[nodiscard]] bool Holds(Address address) const { return address >= begin && address < end; }
};

// Calls `visit(page, offset, size)` for each part of the span that lies in one page.
template <class Visit>
void ForEachPart(Span span, Visit visit) {
  while (span.begin < span.end) {
    const size_t offset = span.begin % kPageBytes;
    const size_t size = std::min<size_t>(kPageBytes - offset, span.end - span.begin);
    visit(span.begin - offset, offset, size);
    span.begin += size;
  }
}

// What was left in memory when it was allocated. Code that is not tracked sets memory too, so a
// cell counts as never set only while it still holds that. Zeros cannot be told so, and count as
// set.
struct Leftovers {
  std::array<bool, kPageBytes> is_left{};
  std::array<std::byte, kPageBytes> bytes{};

  [[nodiscard]] bool Holds(Address address, size_t size) const;
};

// The blocks of memory that wrapped code is known to have. Thread-safe.
class Allocations {
 public:
  static Allocations& Get();

  // It replaces any that it overlaps.
  void Add(Span block, bool is_set);
  // Empty if no block starts there.
  Span Remove(Address begin);
  [[nodiscard]] std::optional<Span> Around(Address address);
  // Where the first block after `address` begins.
  [[nodiscard]] Address NextAfter(Address address);

  void MarkSet(Span span);
  [[nodiscard]] bool IsLeftOver(Span span);
  // Null if there are none, unless `creates`. They are never freed.
  Leftovers* LeftoversOf(Address page, bool creates);
  // It grows whenever LeftoversOf would give another answer.
  [[nodiscard]] size_t generation() const { return generation_.load(std::memory_order_relaxed); }

 private:
  std::mutex mutex_;
  std::map<Address, Address> ends_;
  std::unordered_map<Address, std::unique_ptr<Leftovers>> leftovers_;
  std::atomic<size_t> generation_ = 1;
};

// For a pointer that may be stale, or never set.
bool IsReadable(Span span);
// Of the calling thread.
bool IsOnStack(Address address);

}  // namespace stagescope::wrapped
