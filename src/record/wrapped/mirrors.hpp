#pragma once

#include <map>

#include "device/backend.hpp"
#include "record/wrapped/touches.hpp"
#include "record/wrapped/variables.hpp"

namespace stagescope::wrapped {

// Copies on the host of the CUDA arrays that a call can reach. A kernel is not tracked, so what it
// wrote is known by what has changed, and what it read is not known. Members throw DeviceError.
class Mirrors {
 public:
  // Work is about to start on the device: the call's own, or that of a call inside it.
  void BeforeWork(const std::vector<Variable>& variables, bool is_own, Touches& touches);
  // Waits for the device, and notes what has changed as touches of the copies.
  void Refresh(Touches& touches);
  [[nodiscard]] bool has_own_work() const { return pending_ == kWritten; }
  // Points the variables that are on a device to their copies.
  void Substitute(std::vector<Variable>& variables) const;
  // Gives the device what isolation or jitter has changed in the copies.
  void WriteBack();

 private:
  struct Mirror {
    DeviceArray array;
    std::vector<std::byte> cells;
    std::vector<std::byte> on_device;
  };

  std::map<Address, Mirror> mirrors_;
  uint8_t pending_ = 0;  // The touch for whatever has changed since the last look.
};

}  // namespace stagescope::wrapped
