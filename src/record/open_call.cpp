#include "record/open_call.hpp"

#include <algorithm>
#include <utility>

#include "base/limits.hpp"
#include "base/selector.hpp"
#include "base/text.hpp"

namespace stagescope {

void OpenCall::LeavePlainness() {
  if (!std::exchange(is_plain, false)) return;
  work = {};
  conditions_met = 0;
  is_last = false;
  timing = {};
  device = {};
  state.clear();
  std::string description = std::move(debug.description);  // Its memory is reused.
  description.clear();
  debug = {std::move(description)};
}

void OpenCall::SetState(const std::string& name, const std::string& text) {
  const std::scoped_lock lock(mutex);
  LeavePlainness();
  const auto known = std::ranges::find(state, name, [](const auto& item) { return item.first; });
  if (known != state.end()) {
    known->second = text;
  } else if (state.size() < kMaxStateValues) {
    state.emplace_back(name, text);
  } else {
    throw Misuse("state " + Quoted(name) + " was not kept: a call is limited to " +
                 std::to_string(kMaxStateValues) + " names");
  }
}

std::string OpenCall::Name() const {
  CallSelector selector{.path = stage->path};
  if (number != kUnnumbered) selector.number = number;
  return "'" + selector.Text() + "'";
}

OpenCall* CallSlots::Take() {
  const std::scoped_lock lock(mutex_);
  if (free_ == nullptr) {
    if (block_count_ == blocks_.size()) {
      throw Misuse("a stage was not recorded: 4 million calls are open. Is a stage never ended?");
    }
    auto* block = new OpenCall[kBlockSlots];
    for (size_t i = 0; i < kBlockSlots; ++i) {
      block[i].latest_handle = (block_count_ * kBlockSlots) + i;
      block[i].next_free = std::exchange(free_, block + i);
    }
    blocks_[block_count_++].store(block, std::memory_order_release);
  }
  OpenCall* last = free_;
  for (size_t i = 1; i < kBlockSlots && last->next_free != nullptr; ++i) last = last->next_free;
  return std::exchange(free_, std::exchange(last->next_free, nullptr));
}

void CallSlots::Return(OpenCall* list) {
  const std::scoped_lock lock(mutex_);
  while (list != nullptr) {
    OpenCall* next = std::exchange(list->next_free, free_);
    free_ = std::exchange(list, next);
  }
}

}  // namespace stagescope
