#include "hdf/library.hpp"

namespace stagescope::hdf {
namespace {

VariableFile ReadEither(const std::string& path) {
  return IsNetcdf4(path) ? ReadNetcdf(path) : ReadHdf5(path);
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const HdfModule stagescope_hdf_module_ = {STAGESCOPE_VERSION, ReadNetcdf, ReadEither, WriteNetcdf};

}  // namespace stagescope::hdf
