#pragma once

#include <functional>
#include <memory>

#include "trace/view.hpp"

namespace stagescope::hdf {

// Fills the part `box` of `out`, which holds the cells of the box `around` in row-major order.
// `box` is made of whole chunks, in a row along one axis. It is called on several threads.
using BoxFiller = std::function<void(const Box& box, const Box& around, std::byte* out)>;

// An array that is stored in chunks, as row-major bytes. It is unpacked in pieces that are whole
// chunks and consecutive bytes, so that each chunk is decoded once, whatever its shape.
std::shared_ptr<const ArrayReader> ReaderOfChunks(const Shape& shape, const Shape& chunk,
                                                  size_t cell_bytes, BoxFiller fill);

}  // namespace stagescope::hdf
