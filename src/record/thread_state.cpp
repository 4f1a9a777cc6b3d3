#include "record/thread_state.hpp"

#include <pthread.h>

#include <utility>

#include "record/session.hpp"

namespace stagescope {

ThreadState& ThreadState::Get() {
  if (current_ != nullptr) return *current_;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* /*state*/) { delete std::exchange(current_, nullptr); });
    return made;
  }();
  pthread_setspecific(key, current_ = new ThreadState);
  return *current_;
}

ThreadState::~ThreadState() {
  Leave();
  CallSlots::Return(free_);
}

void ThreadState::Leave() noexcept {
  Session* left = std::exchange(session, nullptr);
  quick_epoch = epoch = 0;
  if (const auto old = std::exchange(log, nullptr))
    left->Shielded(nullptr, [&] { left->Leave(old); });
}

void ThreadState::Join(Session& joined) {
  if (session == &joined) return;
  Leave();
  joined.Admit(number, log);
  session = &joined;
}

void ThreadState::MakeRoom() {
  // A thread that ends the calls of others gathers their slots.
  if (has_many_free()) CallSlots::Return(std::exchange(free_, nullptr));
  if (free_ == nullptr) {
    free_ = CallSlots::Take();
    free_count_ = 0;
    for (const OpenCall* call = free_; call != nullptr; call = call->next_free) ++free_count_;
  }
  if (open_.size() < open_.capacity()) return;
  if (forwarded == 0) {
    std::erase_if(open_, [](const Open& open) { return open.call->handle != open.handle; });
  }
  open_.reserve((2 * open_.size()) + 16);
}

}  // namespace stagescope
