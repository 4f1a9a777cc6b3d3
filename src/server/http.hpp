#pragma once

#include <functional>
#include <string>

#include "server/workspace.hpp"

namespace stagescope {

// Serves the page until the process ends. Port 0 is any free one. `announce` gets the address,
// with its token. Throws Error.
void Serve(Workspace& workspace, const std::string& host, int port,
           const std::function<void(const std::string&)>& announce);

}  // namespace stagescope
