#pragma once

#include "base/buffer.hpp"
#include "record/marks.hpp"
#include "trace/writer.hpp"

namespace stagescope {

// Reads the program's array once, a chunk at a time, and fills in the summary of `event`. With a
// writer it also stores the chunks.
void CaptureArray(const FieldMark& field, TraceWriter* writer, Buffer& scratch,
                  CaptureEvent& event);

}  // namespace stagescope
