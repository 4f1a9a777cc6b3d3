#pragma once

#include <string>
#include <string_view>

namespace stagescope {

// Whether CUDA's driver or runtime means by it that the context cannot be used again.
bool IsSticky(int cuda_status);
bool MeansNoGpu(int cuda_status);

std::string CudaDriverStatusName(int status);
std::string OpenClStatusName(int status);
// For a status of a library on top of CUDA, whose C++ type is named `type`.
std::string LibraryStatusName(std::string_view type, int status);

}  // namespace stagescope
