#include "record/thread_state.hpp"

#include <pthread.h>
#include <unistd.h>

#include <utility>

#include "record/session.hpp"

namespace stagescope {

ThreadState& ThreadState::Get() {
  if (current_ != nullptr) return *current_;
  static pthread_key_t key;
  {
    const std::scoped_lock lock(CallSlots::mutex());
    if (static bool has_key = false; !std::exchange(has_key, true)) {
      pthread_key_create(&key, [](void* /*state*/) { std::exchange(current_, nullptr)->Retire(); });
    }
    if (retired_ == nullptr) {
      current_ = new ThreadState;
      current_->next_ = std::exchange(all_, current_);
    } else {
      current_ = std::exchange(retired_, retired_->next_retired_);
    }
  }
  pthread_setspecific(key, current_);
  current_->system_id_ = gettid();
  current_->owner_ = __builtin_thread_pointer();
  SlotOf(__builtin_thread_pointer()) = current_;
  return *current_;
}

void ThreadState::Retire() noexcept {
  owner_ = nullptr;
  Leave();
  CallSlots::Return(std::exchange(free_, nullptr));
  top_ = open_.data();
  free_count_ = forwarded = 0;
  scratch = {};
  const std::scoped_lock lock(CallSlots::mutex());
  next_retired_ = std::exchange(retired_, this);
}

void ThreadState::ForgetOtherThreads() {
  if (current_ != nullptr) current_->system_id_ = gettid();
  for (std::atomic<ThreadState*>& slot : by_thread_) {
    if (slot != current_) slot = nullptr;
  }
}

void ThreadState::Leave() noexcept {
  Session* left = std::exchange(session, nullptr);
  quick_epoch = epoch = 0;
  if (const auto old = std::exchange(log, nullptr)) {
    left->Shielded(nullptr, [&] { left->Leave(old); });
  }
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
  if (open_count() < open_.size()) return;
  if (forwarded == 0) {
    std::erase_if(open_, [](const Open& open) { return open.call->handle != open.handle; });
  }
  const size_t count = open_.size();
  open_.resize((2 * count) + 16);
  top_ = open_.data() + count;
}

}  // namespace stagescope
