#pragma once

#include <optional>
#include <string>
#include <utility>

#include "trace/trace.hpp"

namespace stagescope {

// The exit status and the report of a run that was recorded with --against. With a `rank`, they are
// of that rank alone, since the others may still be writing. `open_other` is for a reference in
// another format. Throws Error.
std::pair<int, std::string> ConcludeAgainst(const std::string& trace,
                                            const RecordSettings& settings,
                                            std::optional<uint32_t> rank,
                                            Trace (*open_other)(const std::string&) = nullptr);

}  // namespace stagescope
