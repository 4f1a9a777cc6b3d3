#pragma once

#include "base/buffer.hpp"
#include "device/backend.hpp"

namespace stagescope {

// Whether every cell lies inside the array's allocation.
bool FitsAllocation(const DeviceArray& array, const FieldInfo& field);

// A device array that is not empty, on the host and with the same strides. Throws DeviceError.
class HostCopy {
 public:
  HostCopy(const DeviceArray& array, Stream stream, const FieldInfo& field);

  // The cell whose indices are all 0.
  [[nodiscard]] std::byte* data() const { return data_; }
  // Writes the cells, and not what lies between them.
  void WriteBack() const { CopyCells(Direction::kToDevice); }

 private:
  void CopyCells(Direction direction) const;

  const DeviceArray& array_;
  Stream stream_;
  const FieldInfo& field_;
  Buffer buffer_;
  std::byte* data_;
};

}  // namespace stagescope
