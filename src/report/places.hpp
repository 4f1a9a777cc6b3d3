#pragma once

#include <string>

#include "trace/trace.hpp"

// How reports name a call or a field, and the commands that show them.
namespace stagescope {

// "flux#7 (step=7)"
std::string CallText(const Trace& trace, CallId call);
// "flux#7 flx"
std::string FieldText(const Trace& trace, CaptureId capture);
// "hdiff.cu:88", or nothing if the format has no source locations.
std::string SiteText(const Trace& trace, CallId call);

std::string ShowCommand(const Trace& trace, CallId call);
// For the cells around one.
std::string ShowCommand(const Trace& trace, CaptureId capture, const Index& cell);

}  // namespace stagescope
