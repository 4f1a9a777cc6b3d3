#pragma once

#include <memory>
#include <string>
#include <vector>

#include "trace/trace.hpp"

// Comparing a file of arrays, which has no stages of its own, with anything else.
namespace stagescope {

using SharedTrace = std::shared_ptr<const Trace>;

// Replaces either trace by one whose stages and names meet the other's. Returns notes on that.
std::vector<std::string> MeetFlatFiles(SharedTrace& reference, SharedTrace& run);

// A note on the attributes of two files, if they differ.
std::optional<std::string> AttributesNote(const Trace& reference, const Trace& run);

}  // namespace stagescope
