#include "hdf/library.hpp"

namespace stagescope::hdf {

extern "C" __attribute__((visibility("default")))
const HdfModule stagescope_hdf_module_ = {STAGESCOPE_VERSION, ReadNetcdf, ReadHdf5, WriteNetcdf};

}  // namespace stagescope::hdf
