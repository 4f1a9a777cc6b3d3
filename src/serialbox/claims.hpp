#pragma once

#include <string>

#include "serialbox/index.hpp"

// Which files a prefix may change. The name of a data file cannot tell: `p_rank0_u.dat` may be
// field `u` of prefix `p_rank0` or field `rank0_u` of prefix `p`. All throw Error.
namespace stagescope::serialbox {

void RequireNoWriter(const Location& location);
// Removes the index files, and the data files that they list.
void RemoveArchive(const Location& location);
// Removes a file of that name unless another prefix lists it.
void ClaimDataFile(const Location& location, const std::string& field);

}  // namespace stagescope::serialbox
