#pragma once

#include <string>
#include <vector>

#include "formats/array_files.hpp"

namespace stagescope {

// An array's cells, or one member of each if its type is structured.
struct NpyMember {
  std::string suffix;  // Such as ".position.x".
  std::string descr;   // Such as "<f8".
  Shape shape;         // Of the member in one cell.
  uint64_t offset = 0;
};

struct NpyLayout {
  std::vector<NpyMember> members;  // None for a structured type that is not understood.
  uint64_t cell_bytes = 0;
  Shape shape;
  Order order = Order::kRowMajor;
  uint64_t header_bytes = 0;
};

// Throws DamageError or Error.
NpyLayout ReadNpyLayout(const NpySource& source);
// Of one value; none for a pickle, or for a type that is not known.
std::optional<uint64_t> NpyValueBytes(std::string_view descr);

}  // namespace stagescope
