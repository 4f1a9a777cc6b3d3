#include "device/statuses.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "device/cuda_driver.hpp"

namespace stagescope {
namespace {

struct Named {
  int status;
  const char* name;
};

constexpr Named kOpenCl[] = {{-1, "DEVICE_NOT_FOUND"},
                             {-2, "DEVICE_NOT_AVAILABLE"},
                             {-3, "COMPILER_NOT_AVAILABLE"},
                             {-4, "MEM_OBJECT_ALLOCATION_FAILURE"},
                             {-5, "OUT_OF_RESOURCES"},
                             {-6, "OUT_OF_HOST_MEMORY"},
                             {-7, "PROFILING_INFO_NOT_AVAILABLE"},
                             {-8, "MEM_COPY_OVERLAP"},
                             {-9, "IMAGE_FORMAT_MISMATCH"},
                             {-10, "IMAGE_FORMAT_NOT_SUPPORTED"},
                             {-11, "BUILD_PROGRAM_FAILURE"},
                             {-12, "MAP_FAILURE"},
                             {-13, "MISALIGNED_SUB_BUFFER_OFFSET"},
                             {-14, "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"},
                             {-15, "COMPILE_PROGRAM_FAILURE"},
                             {-16, "LINKER_NOT_AVAILABLE"},
                             {-17, "LINK_PROGRAM_FAILURE"},
                             {-18, "DEVICE_PARTITION_FAILED"},
                             {-19, "KERNEL_ARG_INFO_NOT_AVAILABLE"},
                             {-30, "INVALID_VALUE"},
                             {-31, "INVALID_DEVICE_TYPE"},
                             {-32, "INVALID_PLATFORM"},
                             {-33, "INVALID_DEVICE"},
                             {-34, "INVALID_CONTEXT"},
                             {-35, "INVALID_QUEUE_PROPERTIES"},
                             {-36, "INVALID_COMMAND_QUEUE"},
                             {-37, "INVALID_HOST_PTR"},
                             {-38, "INVALID_MEM_OBJECT"},
                             {-39, "INVALID_IMAGE_FORMAT_DESCRIPTOR"},
                             {-40, "INVALID_IMAGE_SIZE"},
                             {-41, "INVALID_SAMPLER"},
                             {-42, "INVALID_BINARY"},
                             {-43, "INVALID_BUILD_OPTIONS"},
                             {-44, "INVALID_PROGRAM"},
                             {-45, "INVALID_PROGRAM_EXECUTABLE"},
                             {-46, "INVALID_KERNEL_NAME"},
                             {-47, "INVALID_KERNEL_DEFINITION"},
                             {-48, "INVALID_KERNEL"},
                             {-49, "INVALID_ARG_INDEX"},
                             {-50, "INVALID_ARG_VALUE"},
                             {-51, "INVALID_ARG_SIZE"},
                             {-52, "INVALID_KERNEL_ARGS"},
                             {-53, "INVALID_WORK_DIMENSION"},
                             {-54, "INVALID_WORK_GROUP_SIZE"},
                             {-55, "INVALID_WORK_ITEM_SIZE"},
                             {-56, "INVALID_GLOBAL_OFFSET"},
                             {-57, "INVALID_EVENT_WAIT_LIST"},
                             {-58, "INVALID_EVENT"},
                             {-59, "INVALID_OPERATION"},
                             {-60, "INVALID_GL_OBJECT"},
                             {-61, "INVALID_BUFFER_SIZE"},
                             {-62, "INVALID_MIP_LEVEL"},
                             {-63, "INVALID_GLOBAL_WORK_SIZE"},
                             {-64, "INVALID_PROPERTY"},
                             {-65, "INVALID_IMAGE_DESCRIPTOR"},
                             {-66, "INVALID_COMPILER_OPTIONS"},
                             {-67, "INVALID_LINKER_OPTIONS"},
                             {-68, "INVALID_DEVICE_PARTITION_COUNT"},
                             {-69, "INVALID_PIPE_SIZE"},
                             {-70, "INVALID_DEVICE_QUEUE"},
                             {-71, "INVALID_SPEC_ID"},
                             {-72, "MAX_SIZE_RESTRICTION_EXCEEDED"},
                             {-1001, "PLATFORM_NOT_FOUND_KHR"}};

constexpr Named kCufft[] = {{1, "INVALID_PLAN"},        {2, "ALLOC_FAILED"},
                            {3, "INVALID_TYPE"},        {4, "INVALID_VALUE"},
                            {5, "INTERNAL_ERROR"},      {6, "EXEC_FAILED"},
                            {7, "SETUP_FAILED"},        {8, "INVALID_SIZE"},
                            {9, "UNALIGNED_DATA"},      {10, "INCOMPLETE_PARAMETER_LIST"},
                            {11, "INVALID_DEVICE"},     {12, "PARSE_ERROR"},
                            {13, "NO_WORKSPACE"},       {14, "NOT_IMPLEMENTED"},
                            {15, "LICENSE_ERROR"},      {16, "NOT_SUPPORTED"},
                            {17, "MISSING_DEPENDENCY"}, {18, "NVRTC_FAILURE"},
                            {19, "NVJITLINK_FAILURE"},  {20, "NVSHMEM_FAILURE"}};

constexpr Named kCublas[] = {
    {1, "NOT_INITIALIZED"}, {3, "ALLOC_FAILED"},   {7, "INVALID_VALUE"},
    {8, "ARCH_MISMATCH"},   {11, "MAPPING_ERROR"}, {13, "EXECUTION_FAILED"},
    {14, "INTERNAL_ERROR"}, {15, "NOT_SUPPORTED"}, {16, "LICENSE_ERROR"}};

std::string NameIn(std::span<const Named> names, const char* prefix, std::string_view type,
                   int status) {
  const auto found = std::ranges::find(names, status, &Named::status);
  if (found != names.end()) return prefix + std::string(found->name);
  return std::string(type) + " " + std::to_string(status);
}

}  // namespace

bool IsSticky(int cuda_status) {
  constexpr std::array kSticky = {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911};
  return std::ranges::count(kSticky, cuda_status) > 0;
}

bool MeansNoGpu(int cuda_status) {
  constexpr std::array kNoGpu = {34, 35, 100};  // A stub, too old a driver or none, no device.
  return std::ranges::count(kNoGpu, cuda_status) > 0;
}

std::string CudaDriverStatusName(int status) {
  const char* name = nullptr;
  if (const cuda::Driver* driver = cuda::Driver::IfLoaded()) driver->error_name(status, &name);
  return name != nullptr ? name : "CUDA_ERROR " + std::to_string(status);
}

std::string OpenClStatusName(int status) { return NameIn(kOpenCl, "CL_", "OpenCL status", status); }

std::string LibraryStatusName(std::string_view type, int status) {
  if (type.starts_with("cufftResult")) return NameIn(kCufft, "CUFFT_", type, status);
  if (type.starts_with("cublasStatus")) return NameIn(kCublas, "CUBLAS_STATUS_", type, status);
  return NameIn({}, "", type, status);
}

}  // namespace stagescope
