#pragma once

#include <string>

#include "trace/trace.hpp"

namespace stagescope {

// Writes a trace of any format as one of our own, without the times of device streams. `options`
// are those of a recording: filters, `compress` and `overwrite`. Throws Error.
void WriteTraceCopy(const Trace& trace, const std::string& directory, const Options& options = {});

}  // namespace stagescope
