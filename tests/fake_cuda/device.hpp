// A fake GPU, which is built as libcuda.so.1 to test the host's side of the CUDA back end.
//
// It has what makes a real one hard to use. Work runs later, on a thread for each stream. The host
// cannot touch its memory. A fault is sticky, and waiting breaks a capture. The same tests run on
// hardware where there is some, which keeps the fake honest.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace fake {

inline constexpr int kInvalidValue = 1;
inline constexpr int kInvalidConfiguration = 9;
inline constexpr int kIllegalAddress = 700;
inline constexpr int kCaptureUnsupported = 900;
inline constexpr int kCaptureInvalidated = 901;

using Task = std::function<void()>;

struct Stream {
  std::shared_future<void> last;
  std::optional<std::vector<Task>> capture;
  bool is_capture_broken = false;
};

struct Allocation {
  std::byte* address = nullptr;  // Any access to it crashes.
  std::byte* cells = nullptr;
  size_t size = 0;
};

class Device {
 public:
  static Device& Get();

  Stream& NewStream();
  Stream& StreamOf(void* handle);
  int Enqueue(void* stream, Task task);
  int Wait(void* stream);
  int WaitForAll();
  void Reset();

  std::byte* Allocate(size_t size);
  int Free(void* address);
  Allocation Find(const void* address);
  // Host memory is itself. Null if the bytes leave their allocation.
  std::byte* Reach(const void* address, size_t size);
  int Copy(void* to, const void* from, size_t size, void* stream);

  std::atomic<int> sticky = 0;
  std::atomic<uint64_t> context_id = 1;

 private:
  std::mutex mutex_;
  Stream default_stream_;
  std::vector<Stream*> streams_ = {&default_stream_};
  std::map<const void*, Allocation, std::greater<>> allocations_;
};

}  // namespace fake
