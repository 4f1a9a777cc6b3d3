#pragma once

#include <stagescope/stagescope.h>

#include <string>
#include <vector>

#include "base/error.hpp"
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

  // A broadcast array has many cells in one place.
  [[nodiscard]] bool IsWritable() const;
};

// Both throw Misuse.
StageMark ReadStageMark(const stagescope_stage* stage);
FieldMark ReadFieldMark(const stagescope_field* field);

[[noreturn]] void RefuseField(const char* name, const std::string& fault);

}  // namespace stagescope
