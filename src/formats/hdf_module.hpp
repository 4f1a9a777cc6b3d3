#pragma once

#include <string>
#include <vector>

#include "formats/variables.hpp"
#include "trace/view.hpp"

namespace stagescope {

// An array on its way into a file.
struct Export {
  std::string name;
  FieldInfo field;  // With the type and the order that the file will have.
  std::function<void(const std::function<void(std::span<const std::byte>)>& take)> stream;
};

// netCDF and HDF5 are in a library that is loaded on demand: theirs take longer to load than most
// commands take to run. Its functions throw Error.
struct HdfModule {
  const char* version;
  VariableFile (*read_netcdf)(const std::string& path);
  VariableFile (*read_hdf5)(const std::string& path);
  void (*write_netcdf)(const std::string& path, const std::vector<Export>& arrays);
};

// Throws Error, naming `path` as what needs it.
const HdfModule& LoadHdfModule(const std::string& path);

// The attribute that holds a variable's name, where netCDF does not allow that name.
inline constexpr const char* kNameAttribute = "stagescope_name";

}  // namespace stagescope
