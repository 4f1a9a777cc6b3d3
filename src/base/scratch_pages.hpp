#pragma once

#include <cstddef>

#include "base/buffer.hpp"
#include "base/file.hpp"

namespace stagescope {

// Room for a large array: memory, or a mapping of a nameless file in TMPDIR. Throws Error.
class ScratchPages {
 public:
  ScratchPages(size_t bytes, bool is_on_disk);
  // The bytes of a file. Changes to them stay in memory.
  explicit ScratchPages(const File& file);
  ScratchPages(const ScratchPages&) = delete;
  ScratchPages& operator=(const ScratchPages&) = delete;
  ~ScratchPages();

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] bool is_on_disk() const { return is_on_disk_; }

 private:
  Buffer memory_;
  std::byte* data_ = nullptr;
  size_t bytes_;
  bool is_on_disk_;
};

}  // namespace stagescope
