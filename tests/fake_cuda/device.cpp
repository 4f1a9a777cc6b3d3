#include "device.hpp"

#include <sys/mman.h>

#include <cstring>
#include <thread>
#include <utility>

namespace fake {

// It is never destroyed, since streams may still be running at exit.
Device& Device::Get() {
  static auto* const device = new Device;
  return *device;
}

Stream& Device::NewStream() {
  const std::scoped_lock lock(mutex_);
  return *streams_.emplace_back(new Stream);
}

Stream& Device::StreamOf(void* handle) {
  return reinterpret_cast<uintptr_t>(handle) <= 2 ? default_stream_ : *static_cast<Stream*>(handle);
}

int Device::Enqueue(void* stream, Task task) {
  if (sticky != 0) return sticky;
  const std::scoped_lock lock(mutex_);
  Stream& queue = StreamOf(stream);
  if (queue.capture) {
    queue.capture->push_back(std::move(task));
    return 0;
  }
  std::promise<void> done;
  auto before = std::exchange(queue.last, done.get_future().share());
  std::thread([this, before, task = std::move(task), done = std::move(done)]() mutable {
    if (before.valid()) before.wait();
    if (sticky == 0) task();
    done.set_value();
  }).detach();
  return 0;
}

int Device::Wait(void* stream) {
  std::unique_lock lock(mutex_);
  Stream& queue = StreamOf(stream);
  if (queue.capture) {
    queue.is_capture_broken = true;
    return kCaptureUnsupported;
  }
  const auto last = queue.last;
  lock.unlock();
  if (last.valid()) last.wait();
  return sticky;
}

int Device::WaitForAll() {
  std::unique_lock lock(mutex_);
  const std::vector<Stream*> streams = streams_;
  lock.unlock();
  for (Stream* stream : streams) {
    if (const int status = Wait(stream); status != 0) return status;
  }
  return 0;
}

void Device::Reset() {
  WaitForAll();
  const std::scoped_lock lock(mutex_);
  allocations_.clear();
  sticky = 0;
  ++context_id;
}

std::byte* Device::Allocate(size_t size) {
  const auto map = [size](int access) {
    return static_cast<std::byte*>(mmap(nullptr, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  };
  const Allocation made{map(PROT_NONE), map(PROT_READ | PROT_WRITE), size};
  const std::scoped_lock lock(mutex_);
  allocations_[made.address] = made;
  return made.address;
}

int Device::Free(void* address) {
  if (const int status = WaitForAll(); status != 0 || address == nullptr) return status;
  const std::scoped_lock lock(mutex_);
  return allocations_.erase(address) == 1 ? 0 : kInvalidValue;
}

Allocation Device::Find(const void* address) {
  const std::scoped_lock lock(mutex_);
  const auto below = allocations_.lower_bound(address);
  if (below == allocations_.end()) return {};
  const Allocation& found = below->second;
  return address < found.address + found.size ? found : Allocation{};
}

std::byte* Device::Reach(const void* address, size_t size) {
  auto* byte = static_cast<std::byte*>(const_cast<void*>(address));
  const Allocation found = Find(address);
  if (found.address == nullptr) return byte;
  const auto offset = static_cast<size_t>(byte - found.address);
  return offset + size <= found.size ? found.cells + offset : nullptr;
}

int Device::Copy(void* to, const void* from, size_t size, void* stream) {
  std::byte* target = Reach(to, size);
  const std::byte* source = Reach(from, size);
  if (target == nullptr || source == nullptr) return kInvalidValue;
  return Enqueue(stream, [=] { std::memcpy(target, source, size); });
}

}  // namespace fake
