#include "record/wrapped/touches.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace stagescope::wrapped {
namespace {

// Pages are reused, and kept away from the program's heap, whose leftovers they would become.
class PagePool {
 public:
  static PagePool& Get() {
    static auto* const pool = new PagePool;
    return *pool;
  }
  Page* Take() {
    constexpr size_t kAtOnce = 64;
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) {
      auto* pages = new Page[kAtOnce];
      for (size_t i = 0; i < kAtOnce; ++i) free_.push_back(&pages[i]);
    }
    Page* page = free_.back();
    free_.pop_back();
    return page;
  }
  void Return(Page* page) {
    const std::scoped_lock lock(mutex_);
    free_.push_back(page);
  }

 private:
  std::mutex mutex_;
  std::vector<Page*> free_;
};

}  // namespace

Touches::~Touches() {
  for (const auto& [address, page] : pages_) PagePool::Get().Return(page);
}

Page& Touches::PageAt(Address page) {
  const std::scoped_lock lock(mutex_);
  Page*& found = pages_[page];
  if (found != nullptr) return *found;
  found = PagePool::Get().Take();
  found->touches = {};
  found->address = page;
  found->leftovers = nullptr;
  found->generation = 0;
  found->is_on_stack = IsOnStack(page);
  found->is_recent = false;
  return *found;
}

void Touches::Prepare(Page& page) {
  if (!page.is_recent.load(std::memory_order_relaxed) && !page.is_recent.exchange(true)) {
    const std::scoped_lock lock(mutex_);
    recent_.push_back(&page);
  }
  static Allocations& allocations = Allocations::Get();
  if (page.leftovers != nullptr || page.generation == allocations.generation()) return;
  page.generation = allocations.generation();
  page.leftovers = allocations.LeftoversOf(page.address, false);
}

bool Touches::Read(Page& page, size_t offset, size_t size) {
  Prepare(page);
  const bool is_left_over =
      page.leftovers != nullptr && page.leftovers->Holds(page.address + offset, size);
  const std::byte* now = BytesAt(page.address);
  for (size_t at = offset; at < offset + size; ++at) {
    if ((page.touches[at] & (kRead | kWritten)) != 0) continue;
    page.first_read[at] = now[at];
    page.touches[at] |= is_left_over ? kRead | kNeverSet : kRead;
  }
  return (page.touches[offset] & kNeverSet) != 0;
}

void Touches::Write(Page& page, size_t offset, size_t size, uint8_t touch) {
  Prepare(page);
  const bool is_never_set = (touch & kNeverSet) != 0;
  if (is_never_set && page.leftovers == nullptr)
    page.leftovers = Allocations::Get().LeftoversOf(page.address, true);
  if (Leftovers* left = page.leftovers) {
    std::fill_n(&left->is_left[offset], size, is_never_set);
    if (is_never_set) std::memcpy(&left->bytes[offset], BytesAt(page.address + offset), size);
  }
  for (uint8_t& byte : std::span(page.touches).subspan(offset, size)) {
    // What was read of a byte that was never set is no input.
    const unsigned kept = (byte & kNeverSet) != 0 ? kWrittenEarlier : kRead | kWrittenEarlier;
    byte = static_cast<uint8_t>((byte & kept) | kWritten | touch);
  }
  if (!has_written_.load(std::memory_order_relaxed)) has_written_ = true;
}

void Touches::Forget(Span span) {
  const std::scoped_lock lock(mutex_);
  for (auto loan = loans_.upper_bound(span.begin);
       loan != loans_.end() && loan->second.span.begin < span.end;)
    loan = loans_.erase(loan);
  ForEachPart(span, [&](Address page, size_t offset, size_t size) {
    if (const auto found = pages_.find(page); found != pages_.end())
      std::fill_n(&found->second->touches[offset], size, 0);
  });
}

void Touches::Lend(Span span) {
  const std::scoped_lock lock(mutex_);
  // Loans do not overlap, so the next one keeps its own part.
  if (const auto next = loans_.upper_bound(span.begin); next != loans_.end())
    span.end = std::min(span.end, next->second.span.begin);
  if (span.end <= span.begin) return;
  loans_[span.end] = {span,
                      {reinterpret_cast<const char*>(BytesAt(span.begin)), span.end - span.begin}};
  Allocations::Get().MarkSet(span);
}

bool Touches::IsLent(Address address) {
  const std::scoped_lock lock(mutex_);
  const auto loan = loans_.upper_bound(address);
  return loan != loans_.end() && loan->second.span.Holds(address);
}

void Touches::Settle() {
  for (const auto& [end, loan] : std::exchange(loans_, {})) {
    if (!IsReadable(loan.span)) continue;
    const auto* before = reinterpret_cast<const std::byte*>(loan.before.data());
    ForEachPart(loan.span, [&](Address address, size_t offset, size_t size) {
      const std::byte* old = before + (address + offset - loan.span.begin);
      const std::byte* now = BytesAt(address + offset);
      if (std::memcmp(old, now, size) == 0) return;
      Page& page = PageAt(address);
      for (size_t i = 0; i < size; ++i) {
        uint8_t& touch = page.touches[offset + i];
        // A read that saw the new value came after the write.
        if ((touch & kRead) != 0 && page.first_read[offset + i] != old[i])
          touch &= static_cast<uint8_t>(~kRead);
        if (old[i] != now[i] && (touch & kWritten) == 0) Write(page, offset + i, 1, 0);
      }
    });
  }
}

std::vector<Page*> Touches::Pages(bool all) const {
  std::vector<Page*> pages = recent_;
  for (auto entry = pages_.begin(); all && entry != pages_.end(); ++entry) {
    if (!entry->second->is_recent) pages.push_back(entry->second);
  }
  std::ranges::sort(pages, {}, &Page::address);
  return pages;
}

bool Touches::HasFewerThan(size_t bytes) const {
  size_t count = 0;
  for (auto page = recent_.begin(); page != recent_.end() && count < bytes; ++page)
    count += (*page)->touches.size() - static_cast<size_t>(std::ranges::count((*page)->touches, 0));
  return count < bytes;
}

void Touches::EndStretch() {
  for (Page* page : std::exchange(recent_, {})) {
    page->is_recent = false;
    for (uint8_t& byte : page->touches) {
      byte = (byte & (kWritten | kWrittenEarlier)) != 0 && (byte & kNeverSet) == 0 ? kWrittenEarlier
                                                                                   : 0;
    }
  }
  has_written_ = false;
}

void Touches::Inherit(const Touches& inner, Address its_stack_top) {
  for (const auto& [address, theirs] : inner.pages_) {
    const size_t first = theirs->is_on_stack && address < its_stack_top
                             ? std::min<size_t>(kPageBytes, its_stack_top - address)
                             : 0;
    Page* own = nullptr;
    for (size_t at = first; at < kPageBytes; ++at) {
      const uint8_t touch = theirs->touches[at];
      if ((touch & (kWritten | kWrittenEarlier)) == 0 || (touch & kNeverSet) != 0) continue;
      if (own == nullptr) own = &PageAt(address);
      own->touches[at] = static_cast<uint8_t>((own->touches[at] & ~(kNeverSet | kWritten | kReal)) |
                                              kWrittenEarlier);
    }
  }
}

}  // namespace stagescope::wrapped
