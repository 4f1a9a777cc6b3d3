#pragma once

#include <string>

// What this machine offers for debugging.
namespace stagescope {

// Returns its version. Throws Error, with the way out, if it is missing or cannot run our
// extension.
std::string RequireDebugger(const std::string& debugger);
// The script that loads the extension. Throws Error.
std::string ExtensionScript();

struct Tracing {
  std::string refusal;  // Empty if a child can be traced.
  bool has_watchpoints = false;
};

// Tries both on a child. Some virtual machines accept a watchpoint, and never report it.
Tracing ProbeTracing();

}  // namespace stagescope
