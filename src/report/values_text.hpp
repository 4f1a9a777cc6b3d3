#pragma once

#include <string>
#include <string_view>

#include "report/style.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// The values that `expression` picks from a call: "u", or "u[2,0:4,::2]" as in numpy. The output of
// that name is taken before the input, unless `input`. Long axes are abridged unless `all`.
// Throws Error.
std::string ValuesText(const Trace& trace, CallId call, std::string_view expression, bool input,
                       bool all, const Style& style);

// Of a field that is a text.
std::string TextOf(const Trace& trace, CaptureId capture);

}  // namespace stagescope
