#pragma once

#include <nanobind/nanobind.h>

#include "diff/options.hpp"

namespace stagescope {

// `given` has the names of the flags, and their values as bytes.
DiffOptions OptionsOf(const nanobind::dict& given);
void BindModels(nanobind::module_& module);

}  // namespace stagescope
