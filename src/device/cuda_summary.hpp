#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "device/cuda_driver.hpp"
#include "device/summary_kernel.hpp"
#include "trace/field.hpp"

namespace stagescope::cuda {

// Runs the kernels of summary_kernel.cu in one context, which must be current. Thread-safe.
class Summarizer {
 public:
  explicit Summarizer(const Driver& driver) : driver_(driver) {}

  // None if the kernels cannot run here or would not pay. Throws DeviceError.
  std::optional<Summary> Summarize(uint64_t address, const FieldInfo& field, void* stream);

 private:
  bool Prepare(bool gathers);
  void Launch(const std::string& kernel, uint64_t blocks, void* job, void* stream);
  void Gather(uint64_t address, const FieldInfo& field, uint64_t offset, uint64_t bytes,
              void* stream);

  const Driver& driver_;
  std::mutex mutex_;
  bool tried_module_ = false;
  void* module_ = nullptr;
  std::map<std::string, void*> kernels_;
  uint64_t results_ = 0;    // Totals, and then a hash for each chunk.
  uint64_t gathered_ = 0;   // For an array that is not dense and aligned.
  void* pinned_ = nullptr;  // The field's last part, and then a copy of the results.
};

}  // namespace stagescope::cuda
