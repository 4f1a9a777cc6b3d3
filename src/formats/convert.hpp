#pragma once

#include <string>
#include <vector>

#include "formats/hdf_module.hpp"
#include "serialbox/index.hpp"

// Writing the fields of a trace in other formats. All throw Error.
namespace stagescope {

using Notes = std::vector<std::string>;

enum class FileFormat : uint8_t { kNpz, kSafetensors, kNetcdf };

// The file appears whole or not at all. Both return what the format could not keep.
Notes WriteArrayFile(const Trace& trace, std::span<const CaptureId> captures, FileFormat format,
                     const std::string& path);
// A run of several ranks gets a prefix for each.
Notes WriteSerialbox(const Trace& trace, std::span<const CaptureId> captures,
                     const serialbox::Location& location, bool overwrite);

// The capture in the narrowest type that holds its values and that `has` accepts, which `notes`
// then says.
Export ExportOf(const Trace& trace, CaptureId capture, Order order,
                const std::function<bool(ElementType)>& has, Notes& notes);

}  // namespace stagescope
