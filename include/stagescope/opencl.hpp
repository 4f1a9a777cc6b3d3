// Checks, launches and stages for OpenCL 1.2 and later.
//
//   stagescope::opencl::Stage stage(queue, "blur");
//   stage.output("image", stagescope::opencl::Buffer<float>(image), {ny, nx});
//   STAGESCOPE_OPENCL_LAUNCH(blur, {nx, ny}, {16, 16}, queue, image, radius);
#ifndef STAGESCOPE_OPENCL_HPP
#define STAGESCOPE_OPENCL_HPP

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <stagescope/checks.hpp>

namespace stagescope::opencl {

// A buffer as a field, with cells of type T. `first` of them lie before the field.
template <class T>
struct Buffer : detail::Handle {
  using Cell = T;
  explicit Buffer(cl_mem memory, size_t first = 0) : Handle{memory, first * sizeof(T)} {}
};

// A kernel's argument in local memory.
struct Local {
  size_t bytes;
};

// A stage whose work is on a queue, which must outlive it.
class STAGESCOPE_VARIANT_ Stage : public stagescope::Stage {
 public:
  Stage(cl_command_queue queue, detail::Text name, MetaList meta = {},
        detail::Site site = detail::Site())
      : stagescope::Stage(name, meta, site) {
    if (handle() != 0) stagescope_on_stream(handle(), {STAGESCOPE_OPENCL_API, queue});
  }
  Stage(const stagescope::Stage& parent, cl_command_queue queue, detail::Text name,
        MetaList meta = {}, detail::Site site = detail::Site())
      : stagescope::Stage(parent, name, meta, site) {
    if (handle() != 0) stagescope_on_stream(handle(), {STAGESCOPE_OPENCL_API, queue});
  }
};

}  // namespace stagescope::opencl

namespace stagescope::detail::opencl {

inline bool Check(const stagescope_place_& place, cl_int status) {
  if (status == CL_SUCCESS && stagescope_is_recording() == 0) return true;
  return Passed(stagescope_check_(&place, STAGESCOPE_OPENCL_API, status, nullptr, nullptr));
}

template <class T>
stagescope_value_ DescribeArgument(const T& argument) {
  static_assert(std::is_trivially_copyable_v<T>, "a kernel takes plain values, such as a cl_mem");
  if constexpr (std::is_same_v<T, stagescope::opencl::Local>) {
    return {STAGESCOPE_VALUE_LOCAL_MEMORY_, 1, argument.bytes, nullptr};
  } else {
    return DescribeBytes(argument);
  }
}

inline void DescribeKernel(cl_kernel kernel, cl_command_queue queue, stagescope_launch_& launch) {
  cl_device_id device = nullptr;
  size_t threads = 0;
  cl_ulong local_bytes = 0;
  clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), static_cast<void*>(&device),
                        nullptr);
  clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof threads, &threads,
                           nullptr);
  clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes,
                           &local_bytes, nullptr);
  launch.max_threads = threads;
  // It counts the arguments too.
  launch.static_shared_bytes =
      local_bytes > launch.shared_bytes ? local_bytes - launch.shared_bytes : 0;
}

// Drivers differ on these, and PoCL crashes on a local size of 0.
inline cl_int CheckSizes(const Extents& global, const Extents& local, stagescope_launch_& launch) {
  if (global.count > 3 || (local.count != 0 && local.count != global.count)) {
    launch.fault = "the global size may have up to 3 numbers, and the local size as many or none";
    return CL_INVALID_WORK_DIMENSION;
  }
  for (size_t axis = 0; axis < local.count; ++axis) {
    if (local.items[axis] > 0) continue;
    launch.fault = "a local size must be at least 1; {} leaves it to the driver";
    return CL_INVALID_WORK_GROUP_SIZE;
  }
  return CL_SUCCESS;
}

template <class... Arguments>
bool Launch(const stagescope_place_& place, cl_kernel kernel, const Extents& global,
            const Extents& local, cl_command_queue queue, const Arguments&... arguments) {
  const std::array<stagescope_value_, sizeof...(Arguments)> values = {
      DescribeArgument(arguments)...};
  std::array<char, 256> name{};
  stagescope_launch_ launch{};
  launch.struct_size = sizeof launch;
  launch.place = place;
  launch.stream = {STAGESCOPE_OPENCL_API, queue};
  if (clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr) ==
      CL_SUCCESS) {
    launch.kernel = name.data();
  }
  launch.dimensions = global.count;
  std::array<size_t, 3> global_size{};
  std::array<size_t, 3> local_size{};
  for (size_t axis = 0; axis < global.count && axis < 3; ++axis) {
    launch.grid[axis] = global_size[axis] = static_cast<size_t>(global.items[axis]);
    launch.block[axis] = local_size[axis] =
        axis < local.count ? static_cast<size_t>(local.items[axis]) : 0;
  }
  launch.arguments = values.data();
  launch.argument_count = values.size();
  cl_int status = CheckSizes(global, local, launch);
  cl_uint index = 0;
  for (const stagescope_value_& value : values) {
    if (value.kind == STAGESCOPE_VALUE_LOCAL_MEMORY_) launch.shared_bytes += value.count;
    if (status != CL_SUCCESS) continue;
    status = clSetKernelArg(kernel, index++, value.item_size * value.count, value.data);
    if (status != CL_SUCCESS) launch.bad_argument = index;
  }
  Passed(stagescope_before_launch_(&launch, CL_SUCCESS));
  if (status == CL_SUCCESS) {
    status = clEnqueueNDRangeKernel(
        queue, kernel, static_cast<cl_uint>(global.count), nullptr, global_size.data(),
        local.count == 0 ? nullptr : local_size.data(), 0, nullptr, nullptr);
  }
  if (status == CL_INVALID_ARG_INDEX) launch.fault = "the kernel takes fewer arguments than these";
  if (status == CL_INVALID_KERNEL_ARGS) launch.fault = "the kernel takes more arguments than these";
  if (status != CL_SUCCESS || launch.is_checked != 0) DescribeKernel(kernel, queue, launch);
  return Passed(stagescope_after_launch_(&launch, status));
}

}  // namespace stagescope::detail::opencl

// STAGESCOPE_OPENCL(call) checks a status. It is true on success.
#define STAGESCOPE_OPENCL(...) \
  ::stagescope::detail::opencl::Check(STAGESCOPE_PLACE_(#__VA_ARGS__), (__VA_ARGS__))
// STAGESCOPE_OPENCL_LAUNCH(kernel, {global size}, {local size}, queue, arguments...) sets the
// arguments and enqueues the kernel. The local size may be {}. It is true on success.
#define STAGESCOPE_OPENCL_LAUNCH(...) \
  ::stagescope::detail::opencl::Launch(STAGESCOPE_PLACE_(#__VA_ARGS__), __VA_ARGS__)

#endif  // STAGESCOPE_OPENCL_HPP
