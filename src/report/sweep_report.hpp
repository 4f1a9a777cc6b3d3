#pragma once

#include <string>

#include "profile/sweep.hpp"
#include "report/style.hpp"

// Points that were not measured are left out of each.
namespace stagescope {

std::string SweepText(const Sweep& sweep, const Style& style);
std::string SweepCsv(const Sweep& sweep);
std::string SweepCtest(const Sweep& sweep);
std::string SweepSvg(const Sweep& sweep);

}  // namespace stagescope
