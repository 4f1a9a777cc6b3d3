#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace stagescope {

// Adds a configuration to a launch.json, and leaves every other byte as it is. Returns its name,
// which gets a number if another has it. Throws Error.
std::string AddLaunchConfiguration(const std::string& path, nlohmann::ordered_json configuration);

}  // namespace stagescope
