#pragma once

#include <cstdint>
#include <map>

#include "trace/field.hpp"

namespace stagescope {

// Tells whether an array may be changed with no fault, and with no effect outside this process: it
// is no constant of the executable, and no shared mapping of a file.
class PrivateMemory {
 public:
  bool Holds(const FieldInfo& field, const std::byte* data);

 private:
  void ReadMappings();
  [[nodiscard]] std::optional<bool> Find(uintptr_t first, uintptr_t last) const;

  std::map<uintptr_t, std::pair<uintptr_t, bool>> mappings_;  // By their ends.
};

}  // namespace stagescope
