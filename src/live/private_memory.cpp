#include "live/private_memory.hpp"

#include <fstream>
#include <limits>

namespace stagescope {

void PrivateMemory::ReadMappings() {
  mappings_.clear();
  std::ifstream maps("/proc/self/maps");
  uintptr_t start = 0;
  uintptr_t end = 0;
  char dash = 0;
  for (std::string access; maps >> std::hex >> start >> dash >> end >> access;) {
    mappings_[end] = {start, access.starts_with("rw") && access.ends_with('p')};
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
}

std::optional<bool> PrivateMemory::Find(uintptr_t first, uintptr_t last) const {
  for (auto at = mappings_.upper_bound(first); at != mappings_.end(); ++at) {
    const auto& [start, is_private] = at->second;
    if (start > first) break;
    if (!is_private || at->first > last) return is_private;
    first = at->first;
  }
  return std::nullopt;
}

bool PrivateMemory::Holds(const FieldInfo& field, const std::byte* data) {
  for (size_t axis = 0; axis < field.shape.size(); ++axis) {
    if (field.shape[axis] > 1 && field.strides[axis] == 0) return false;
  }
  const auto [lowest, highest] = OffsetsTouched(field.shape, field.strides);
  const auto first = reinterpret_cast<uintptr_t>(data + lowest);
  const auto last = reinterpret_cast<uintptr_t>(data + highest);
  // Reading the list takes longer than nudging a small array, which is seldom mapped anew.
  if (field.bytes() >= kChunkBytes || !Find(first, last)) ReadMappings();
  return Find(first, last).value_or(false);
}

}  // namespace stagescope
