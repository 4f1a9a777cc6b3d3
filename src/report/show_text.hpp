#pragma once

#include <string>

#include "report/style.hpp"
#include "trace/trace.hpp"

namespace stagescope {

// Where the trace came from, and its stages.
std::string OverviewText(const Trace& trace, const Style& style);
// The calls that the filter keeps, as a tree; the first `most` of them.
std::string CallTreeText(const Trace& trace, const Filter& filter, size_t most, const Style& style);
// One call's meta values and fields.
std::string CallDetailText(const Trace& trace, CallId call, const Style& style);

}  // namespace stagescope
