#pragma once

#include "compare/field_pair.hpp"

namespace stagescope {

// Writes the reference's values over the run's array at `data`, rounded to its type. Fill stays
// fill, and a halo that differs stays as it is. False if the run's type cannot hold them, in which
// case nothing is written.
bool ReplaceWithReference(const FieldPair& pair, std::byte* data);

}  // namespace stagescope
