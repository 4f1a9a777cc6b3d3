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

// The answer first.
std::string DiffText(const DiffResult& diff, Detail detail, const Style& style);

}  // namespace stagescope
