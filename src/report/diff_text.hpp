#pragma once

#include <string>

#include "diff/diff.hpp"
#include "report/document.hpp"

namespace stagescope {

enum class Detail : uint8_t {
  kBrief,
  kEveryFinding,
  kAll,  // Also the table of stage against field.
};

// The answer first. `shows_commands` lets it quote the programs' arguments, which may be secret.
Document DiffReport(const DiffResult& diff, Detail detail, const Style& style,
                    bool shows_commands = false);
// Whether `all` is among its options decides the detail.
inline Detail DetailOf(const DiffResult& diff) {
  return diff.options.all ? Detail::kAll : Detail::kBrief;
}

}  // namespace stagescope
