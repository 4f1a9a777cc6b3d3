#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include <atomic>
#include "base/file_cache.hpp"
#include "trace/events.hpp"

namespace stagescope {

// Reads single events of a trace again, through a cache of bounded size. A position counts the
// bytes of all its events files, end to end. Thread-safe once the files have been added.
class EventFiles {
 public:
  // Returns the position of the file's first byte.
  uint64_t Add(const std::string& path, uint64_t size);
  // The number of the file that holds a position.
  [[nodiscard]] size_t FileAt(uint64_t position) const;

  // For the data files too, so that a trace keeps few open.
  [[nodiscard]] FileCache& files() const { return files_; }

  // The event is valid until this thread loads the next of its type. Throws Error.
  template <class Event>
  const Event& Load(uint64_t position) const;

 private:
  std::string_view Read(uint64_t position, size_t size, std::string& scratch) const;
  const std::string& Block(size_t file, uint64_t start) const;

  uint64_t id_ = ++made_;  // An address could be that of an earlier one.
  static inline std::atomic<uint64_t> made_ = 0;
  std::vector<std::string> paths_;
  std::vector<uint64_t> starts_ = {0};
  mutable FileCache files_;
  mutable std::mutex mutex_;                                  // For the two below.
  mutable std::unordered_map<uint64_t, std::string> blocks_;  // By position.
  mutable std::deque<uint64_t> oldest_first_;
};

}  // namespace stagescope
