#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "base/file.hpp"

namespace stagescope {

// Opens files on demand and keeps the last few, since a trace may have thousands. Thread-safe.
class FileCache {
 public:
  std::shared_ptr<const File> Open(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(files_, [&](const auto& file) { return file->path() == path; });
    if (found != files_.end()) return *found;
    if (files_.size() == kMostOpen) files_.pop_back();
    return files_.emplace_front(std::make_shared<File>(File::OpenForReading(path)));
  }

 private:
  static constexpr size_t kMostOpen = 64;
  std::mutex mutex_;
  std::deque<std::shared_ptr<const File>> files_;
};

}  // namespace stagescope
