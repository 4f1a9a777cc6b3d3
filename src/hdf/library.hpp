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

// An unpacked copy of a compressed file.
inline bool IsNameless(const std::string& path) { return path.starts_with("/proc/self/fd/"); }

// As ReadNetcdf, if it is a netCDF-4 file.
VariableFile ReadHdf5(const std::string& path);
VariableFile ReadNetcdf(const std::string& path);
void WriteNetcdf(const std::string& path, const std::vector<Export>& arrays);

}  // namespace stagescope::hdf
