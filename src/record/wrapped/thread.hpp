#pragma once

#include "plugin/contract.hpp"
#include "record/wrapped/frame.hpp"

// Where each thread of a wrapped program is.
namespace stagescope::wrapped {

struct Team {
  Frame* frame = nullptr;
  const void* leader = nullptr;
  std::shared_ptr<StatementLogger::Team> steps;
  int64_t loops = 0;  // As a thread has counted them. All meet the same ones.
};

struct Entered {
  const Routine* routine;  // Null for a part in a team.
  const void* stack;
  std::unique_ptr<Frame> own;  // Null too for a call that is spared.
  Frame* frame;
  Team team;
  std::vector<int64_t> iteration;
};

struct Thread {
  static constexpr size_t kCachedPages = 256;

  Frame* frame = nullptr;  // Which its touches go to; null unless that is tracked.
  StatementLogger* logger = nullptr;
  std::array<Page*, kCachedPages> pages{};
  std::array<const char*, kCachedPages / 8> used{};
  std::vector<Entered> levels;
  StatementLogger own_logger;

  [[nodiscard]] Frame* innermost() const { return levels.empty() ? nullptr : levels.back().frame; }
  void Refresh() {
    Frame* now = innermost();
    frame = now != nullptr && now->is_tracked() ? now : nullptr;
    pages = {};
    used = {};
  }
  Page& PageOf(Address address) {
    const Address first = address - (address % kPageBytes);
    Page*& page = pages[(first / kPageBytes) % kCachedPages];
    if (page == nullptr || page->address != first) page = &frame->touches().PageAt(first);
    return *page;
  }
};

// Null until the thread has asked for it.
inline thread_local Thread* this_thread = nullptr;
Thread& ThisThread();

void SetEntry(const void** table, contract::Entry entry, auto* function) {
  table[entry] = reinterpret_cast<const void*>(function);
}
// Those that a copy calls for what it touches and calls. `copies` is as the file has attached it.
void AttachAccesses(const void** table, const void** copies);

}  // namespace stagescope::wrapped
