#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/mutex.hpp"
#include "trace/writer.hpp"

namespace stagescope {

// For --keep-last: the arrays of the open calls and of the latest that ended, in memory. Equal
// chunks are held once, and calls are let go early rather than fill a quarter of the machine's
// memory. Thread-safe.
class RecentArrays {
 public:
  struct Chunk {
    Hash hash;
    std::vector<std::byte> bytes;
  };
  using Array = std::vector<std::shared_ptr<const Chunk>>;

  explicit RecentArrays(uint64_t calls);

  std::shared_ptr<const Chunk> Copy(const Hash& hash, std::span<const std::byte> bytes);
  void Add(uint64_t call, Array array);
  void End(uint64_t call);
  // Lets go of them all. Throws Error.
  void WriteTo(TraceWriter& writer);

 private:
  void DropOldest() REQUIRES(mutex_);

  uint64_t most_calls_;
  uint64_t most_bytes_;
  Mutex mutex_;
  uint64_t bytes_ GUARDED_BY(mutex_) = 0;
  std::unordered_map<Hash, std::shared_ptr<const Chunk>, HashHasher> chunks_ GUARDED_BY(mutex_);
  std::map<uint64_t, std::vector<Array>> open_ GUARDED_BY(mutex_);
  std::deque<std::vector<Array>> ended_ GUARDED_BY(mutex_);
};

}  // namespace stagescope
