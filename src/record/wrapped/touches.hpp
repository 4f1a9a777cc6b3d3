#pragma once

#include <span>
#include <string>
#include <vector>

#include "record/wrapped/allocations.hpp"

namespace stagescope::wrapped {

// What a call has done to one byte. The first two hold for its current stretch of code alone.
enum Touch : uint8_t {
  kRead = 1U,  // Before it was written.
  kWritten = 2U,
  kWrittenEarlier = 4U,  // In an earlier stretch, or by a call inside.
  kNeverSet = 8U,        // Or computed from such a byte.
  kReal = 16U,           // Written as a floating-point number.
  kInInput = 32U,        // It is in a field already.
  kInOutput = 64U,
};

struct Page {
  std::array<uint8_t, kPageBytes + 16> touches;  // So that a word can be read at any byte.
  std::array<std::byte, kPageBytes> first_read;
  Address address;
  Leftovers* leftovers;
  size_t generation;
  bool is_on_stack;
  std::atomic<bool> is_recent;
};

// The bytes that one call has touched. The threads of a team may note touches at once, since they
// share a byte only where the program races. The rest is for one thread.
class Touches {
 public:
  Touches() = default;
  ~Touches();
  Touches(const Touches&) = delete;
  Touches& operator=(const Touches&) = delete;

  Page& PageAt(Address page);
  // Within one page. Read returns whether the bytes were never set.
  bool Read(Page& page, size_t offset, size_t size);
  void Write(Page& page, size_t offset, size_t size, uint8_t touch);
  // For memory that is allocated or freed.
  void Forget(Span span);

  // Code that is not tracked may write here. What it changes is found by Settle.
  void Lend(Span span);
  [[nodiscard]] bool IsLent(Address address);
  void Settle();

  // In order of address: those of the current stretch, or all.
  [[nodiscard]] std::vector<Page*> Pages(bool all) const;
  [[nodiscard]] bool has_written() const { return has_written_; }
  [[nodiscard]] bool HasFewerThan(size_t bytes) const;
  void EndStretch();
  // Takes what a call inside has written, above the stack that it had to itself.
  void Inherit(const Touches& inner, Address its_stack_top);

 private:
  struct Loan {
    Span span;
    std::string before;
  };
  void Prepare(Page& page);

  std::mutex mutex_;
  std::unordered_map<Address, Page*> pages_;
  std::vector<Page*> recent_;
  std::map<Address, Loan> loans_;  // By their ends.
  std::atomic<bool> has_written_ = false;
};

}  // namespace stagescope::wrapped
