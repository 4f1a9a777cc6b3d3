#pragma once

#include <string>

#include "report/style.hpp"
#include "trace/trace.hpp"

// How reports name a call or a field, and the commands that show them.
namespace stagescope {

// "flux#7 (step=7)"
std::string CallText(const Trace& trace, CallId call);
// "flux#7 flx"
std::string FieldText(const Trace& trace, CaptureId capture, const Style& style = Style());
// "hdiff.cu:88", or nothing if the format has no source locations.
std::string SiteText(const Trace& trace, CallId call);

// "rank 1 process 0"
std::string ProcessText(const Process& process);
// The device and the stream. It is for JSON, and so is not made printable.
std::string StreamLabel(const StreamName& stream);

std::string ShowCommand(const Trace& trace, CallId call);
// For the cells around one.
std::string ShowCommand(const Trace& trace, CaptureId capture, const Index& cell);

// What a report ends with.
struct NextSteps {
  std::string show;
  std::string debug;  // Empty if the trace does not say how its program was started.

  [[nodiscard]] const std::string& next() const { return debug.empty() ? show : debug; }
};

// Runs the program to a capture's call. For an output on the host, it watches the cell, if there is
// one, and may trap.
std::string DebugCommand(const Trace& trace, CaptureId capture, const std::optional<Index>& cell,
                         bool traps);

}  // namespace stagescope
