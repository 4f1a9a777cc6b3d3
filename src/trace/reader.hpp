#pragma once

#include <string>

#include "trace/trace.hpp"

namespace stagescope {

enum class ReadDepth : uint8_t {
  kEverything,
  // Only the processes, stages and notes, in constant memory however many calls there are.
  kOutline,
};

bool IsNativeTrace(const std::string& directory);

// Reads the events of one of our own traces, which may still be growing. A tail that was cut off is
// reported in the processes. Throws DamageError or Error.
Trace ReadNativeTrace(const std::string& directory, ReadDepth depth = ReadDepth::kEverything,
                      std::optional<uint32_t> only_rank = std::nullopt);

// The words that started a process; none if its trace was converted, or is somebody else's.
std::vector<std::string> CommandOf(const Process& process);

}  // namespace stagescope
