#pragma once

#include <functional>
#include <span>

#include "base/buffer.hpp"
#include "record/marks.hpp"

namespace stagescope {

using ChunkSink = std::function<void(const Hash& hash, std::span<const std::byte> bytes)>;

// Reads the program's array once, a chunk at a time. `keep` may be empty.
Summary CaptureArray(const FieldMark& field, const ChunkSink& keep, Buffer& scratch);
// The same for an array on a device, whose work on it is done. Throws DeviceError.
Summary CaptureDeviceArray(const FieldMark& field, Stream stream, const ChunkSink& keep,
                           Buffer& scratch);

}  // namespace stagescope
