#pragma once

#include <optional>

#include "hdf/handles.hpp"

namespace stagescope::hdf {

// A number as the file stores it, if that is one of our types in either byte order.
struct PlainType {
  ElementType type;
  size_t swapped = 1;  // The size of the words whose bytes are reversed.
};
std::optional<PlainType> PlainTypeOf(hid_t type, const std::string& path);

// What a dataset's type holds: itself, or each member of its compounds.
struct Member {
  enum class Kind : uint8_t { kNumbers, kText, kRagged, kUnread };

  Kind kind = Kind::kUnread;
  std::string suffix;  // Such as ".position.x".
  Shape shape;         // In one cell of the dataset.
  ElementType type = ElementType::kUint8;
  std::optional<Id> in_memory;  // The type by which the library reads it alone, densely.
  size_t text_bytes = 0;        // 0 for strings of any length.
  std::string reason;           // Why it is not read.
};
std::vector<Member> MembersOf(hid_t type, const std::string& path);

}  // namespace stagescope::hdf
