#include "formats/hdf_module.hpp"

#include "base/error.hpp"
#include "base/module.hpp"
#include "base/text.hpp"

namespace stagescope {

const HdfModule& LoadHdfModule(const std::string& path) {
  try {
    static const auto& module = *static_cast<const HdfModule*>(
        ModuleSymbol("libstagescope_hdf.so", "stagescope_hdf_module_", true));
    if (module.version != std::string_view(STAGESCOPE_VERSION))
      throw Error("it is of another version");
    return module;
  } catch (const Error& error) {
    throw Error(
        Quoted(path) +
        " needs the support for netCDF and HDF5, which cannot be loaded: " + error.what() +
        ". Install libnetcdf-dev, libhdf5-dev and libdeflate-dev, and build Stagescope again");
  }
}

}  // namespace stagescope
