#pragma once

#include <string>

#include "trace/trace.hpp"

namespace stagescope {

// Writes the calls and values of a trace of any format as one of our own. Throws Error.
void WriteTraceCopy(const Trace& trace, const std::string& directory);

}  // namespace stagescope
