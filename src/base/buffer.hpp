#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace stagescope {

// Scratch memory that is aligned for any kernel and never zeroed.
class Buffer {
 public:
  // At least `size` bytes. Growing discards what the buffer held.
  std::byte* Reserve(size_t size) {
    if (size > capacity_ || !data_) {
      data_.reset();
      data_.reset(static_cast<std::byte*>(::operator new(size, kAlignment)));
      capacity_ = size;
    }
    return data_.get();
  }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(std::byte* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<std::byte, Release> data_;
  size_t capacity_ = 0;
};

// This thread's own object for one use, which `[] {}` names. Unlike a thread_local it can be had
// while the program exits, which is when --against gives its verdict.
template <class Object, class Use>
Object& OfThisThread(Use /*use*/) {
  thread_local Object* object = nullptr;
  thread_local const std::unique_ptr<Object*, void (*)(Object**)> owner(
      &object, [](Object** own) { delete std::exchange(*own, nullptr); });
  if (object == nullptr) object = new Object();
  return *object;
}

}  // namespace stagescope
