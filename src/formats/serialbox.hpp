#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trace/trace.hpp"

namespace stagescope {

// The prefixes of the Serialbox archives in a directory, sorted.
std::vector<std::string> SerialboxPrefixes(const std::string& directory);

// Reads a binary archive as the trace named `path`. Savepoints in sdb's convention become calls
// with inputs and outputs, and any other a call with outputs only. Archives named PREFIX_rankN are
// the ranks of the run PREFIX. Throws DamageError or Error.
Trace ReadSerialbox(const std::string& path, const std::string& directory,
                    const std::optional<std::string>& prefix);

}  // namespace stagescope
