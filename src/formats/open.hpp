#pragma once

#include <string>

#include "trace/trace.hpp"

namespace stagescope {

// Opens a trace in any format that we read, recognised by its content. `DIR:PREFIX` picks one of
// several Serialbox archives in a directory, and `FILE:float64[64,48]` is a raw file. Throws
// DamageError or Error.
Trace OpenTrace(const std::string& path);

}  // namespace stagescope
