#pragma once

#include <optional>
#include <string>

#include "trace/trace.hpp"

namespace stagescope {

// In the meta-info of a savepoint and of a field, where the archive could not have the name.
inline constexpr const char* kOwnNameKey = "stagescope:name";

// Reads an archive as the trace named `path`. Savepoints in sdb's convention become calls
// with inputs and outputs, and any other a call with outputs only. Archives named PREFIX_rankN are
// the ranks of the run PREFIX. Throws DamageError or Error.
Trace ReadSerialbox(const std::string& path, const std::string& directory,
                    const std::optional<std::string>& prefix);

}  // namespace stagescope
