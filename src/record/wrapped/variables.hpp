#pragma once

#include <string>
#include <vector>

#include "base/layout.hpp"
#include "record/wrapped/allocations.hpp"
#include "record/wrapped/routine.hpp"

namespace stagescope::wrapped {

// Cells at even steps in memory.
struct Piece {
  Address first = 0;
  int64_t count = 1;
  int64_t stride = 0;
  // Of a pointer that has no extent: `count` ends at the next variable, and this at the end of its
  // allocation.
  int64_t most = 0;
};

// The numbers that go by one name: an array, or one member of all the records in an array.
struct Variable {
  std::string name;
  Role role = Role::kArgument;
  bool is_by_value = false;
  bool is_copy = false;     // Of an argument, and so gone with the call.
  bool is_written = false;  // By name, in the routine's own text.
  bool is_swapped = false;  // It has the memory that another had when the call began.
  bool is_fortran = false;
  ElementType type = ElementType::kFloat64;
  std::vector<Piece> pieces;  // In the order of memory, for a dense array.
  bool has_shape = true;
  Shape shape;  // The slowest axis first.
  Shape lower_bounds;
  Address device_offset = 0;          // From its copy on the host to itself, if it is on a device.
  std::array<bool, 2> is_captured{};  // By side.

  [[nodiscard]] int64_t cells() const;
};

// The memory of a dense array of gfortran's; empty if it has none.
Span DenseArrayOf(Address descriptor);

// By the address of a pointer that has been set: what it was.
using OldPointers = std::unordered_map<Address, Address>;

// A routine with the values of its slots.
struct Scope {
  const Routine* routine;
  const int64_t* slots;
};

// All that can be reached now from the first scope, and from the globals of the others. Where
// several are the same memory, the one to prefer comes first.
std::vector<Variable> FindVariables(const std::vector<Scope>& scopes, bool only_by_value = false,
                                    const OldPointers* as_they_were = nullptr);

}  // namespace stagescope::wrapped
