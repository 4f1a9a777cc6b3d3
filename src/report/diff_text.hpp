#pragma once

#include <string>

#include "diff/diff.hpp"
#include "report/style.hpp"

namespace stagescope {

enum class Detail : uint8_t {
  kBrief,
  kEveryFinding,
  kAll,  // Also the table of stage against field.
};

// The answer first. `shows_commands` lets it quote the programs' arguments, which may be secret.
std::string DiffText(const DiffResult& diff, Detail detail, const Style& style,
                     bool shows_commands = false);

}  // namespace stagescope
