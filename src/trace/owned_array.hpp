#pragma once

#include "base/buffer.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// Dense values in memory of their own, which whoever makes it fills before the first read.
class OwnedArray : public ArrayReader {
 public:
  explicit OwnedArray(uint64_t bytes) : data_(buffer_.Reserve(bytes)) {}

  const std::byte* Read(uint64_t offset, size_t /*size*/, Buffer& /*scratch*/) const override {
    return data_ + offset;
  }
  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  Buffer buffer_;
  std::byte* data_;
};

}  // namespace stagescope
