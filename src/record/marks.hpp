#pragma once

#include <stagescope/stagescope.h>

#include <string>
#include <vector>

#include "base/error.hpp"
#include "device/backend.hpp"
#include "trace/events.hpp"

// Checks and copies what a program hands to the C interface.
namespace stagescope {

// A mistake in the program's marks. Recording goes on without that mark.
class Misuse : public Error {
 public:
  using Error::Error;
};

struct StageMark {
  stagescope_stage given;  // With every member of this release.
  std::vector<MetaItem> meta;

  [[nodiscard]] Site site() const;
};

struct FieldMark {
  FieldInfo info;
  const std::byte* data = nullptr;
  bool read_only = false;
  uint64_t address = 0;  // For lineage. It stays when `data` is pointed to a copy.
  std::optional<DeviceArray> device;
  Stream producer;

  [[nodiscard]] bool is_dense() const {
    return IsDense(info.shape, info.strides, info.order, static_cast<int64_t>(SizeOf(info.type)));
  }
  // A broadcast array has many cells in one place.
  [[nodiscard]] bool IsWritable() const;
};

// These throw Misuse.
Stream ReadStream(stagescope_stream stream);
std::string ReadStateName(const char* name);
StageMark ReadStageMark(const stagescope_stage* stage);
// It also throws DeviceError.
FieldMark ReadFieldMark(const stagescope_field* field);

[[noreturn]] void RefuseField(const char* name, const std::string& fault);

}  // namespace stagescope
