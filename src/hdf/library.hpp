#pragma once

#include <mutex>
#include <string>

#include "formats/array_files.hpp"
#include "formats/hdf_module.hpp"

// The readers and the writer that need netCDF-C and HDF5.
namespace stagescope::hdf {

// Neither library is safe under threads, and the one calls the other.
inline std::recursive_mutex& LibraryMutex() {
  static auto& mutex = *new std::recursive_mutex;
  return mutex;
}

// An array that a library reads box by box, row-major: `read_box(box, out)` fills one.
std::shared_ptr<const ArrayReader> BoxReader(const FieldInfo& field, auto read_box) {
  return ReaderOf([shape = field.shape, cell_bytes = SizeOf(field.type),
                   read_box = std::move(read_box)](uint64_t offset, size_t size, Buffer& scratch) {
    std::byte* const data = scratch.Reserve(size);
    std::byte* out = data;
    const std::scoped_lock lock(LibraryMutex());
    for (const Box& box :
         BoxesOfRange(shape, Order::kRowMajor, offset / cell_bytes, (offset + size) / cell_bytes)) {
      read_box(box, out);
      out += CellCount(box.shape) * cell_bytes;
    }
    return data;
  });
}

// A compressed chunk is decompressed once only if those that a read crosses all fit.
inline constexpr size_t kChunkCacheBytes = size_t{64} << 20U;
inline constexpr size_t kChunkCacheSlots = 12'289;

// As ReadNetcdf, if it is a netCDF-4 file.
VariableFile ReadHdf5(const std::string& path);
// With `only_contiguous`, null unless the dataset is like `field` and is stored as bytes of the
// file, which any thread can read.
std::shared_ptr<const ArrayReader> OpenDataset(const std::string& path, const std::string& name,
                                               const FieldInfo& field, bool only_contiguous);

VariableFile ReadNetcdf(const std::string& path);
void WriteNetcdf(const std::string& path, const std::vector<Export>& arrays);

}  // namespace stagescope::hdf
