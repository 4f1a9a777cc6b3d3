// Checks, launches and stages for CUDA.
//
//   stagescope::cuda::Stage stage(stream, "blur");
//   stage.output("image", on_device, {ny, nx});
//   STAGESCOPE_CUDA(cudaMemsetAsync(on_device, 0, bytes, stream));
//   STAGESCOPE_CUDA_LAUNCH(blur, grid, block, 0, stream, on_device, nx, ny);
#ifndef STAGESCOPE_CUDA_HPP
#define STAGESCOPE_CUDA_HPP

#include <cuda_runtime.h>

#include <stagescope/checks.hpp>

struct __half;         // NOLINT(bugprone-reserved-identifier)
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)
struct __nv_fp8_e4m3;  // NOLINT(bugprone-reserved-identifier)
struct __nv_fp8_e5m2;  // NOLINT(bugprone-reserved-identifier)

namespace stagescope {

template <>
struct TypeOf<__half> : std::integral_constant<stagescope_type, STAGESCOPE_FLOAT16> {};
template <>
struct TypeOf<__nv_bfloat16> : std::integral_constant<stagescope_type, STAGESCOPE_BFLOAT16> {};
template <>
struct TypeOf<__nv_fp8_e4m3> : std::integral_constant<stagescope_type, STAGESCOPE_FLOAT8_E4M3> {};
template <>
struct TypeOf<__nv_fp8_e5m2> : std::integral_constant<stagescope_type, STAGESCOPE_FLOAT8_E5M2> {};
// As cuComplex and cufftComplex, which are these types.
template <>
struct TypeOf<float2> : std::integral_constant<stagescope_type, STAGESCOPE_COMPLEX64> {};
template <>
struct TypeOf<double2> : std::integral_constant<stagescope_type, STAGESCOPE_COMPLEX128> {};

// Stream 0 means what the file is compiled to make it, and a program may have files of both kinds.
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define STAGESCOPE_STREAMS_ per_thread
#define STAGESCOPE_DEFAULT_STREAM_ 2
#else
#define STAGESCOPE_STREAMS_ legacy
#define STAGESCOPE_DEFAULT_STREAM_ 1
#endif

namespace detail::cuda {  // NOLINT(modernize-concat-nested-namespaces): C++17 cannot.
inline namespace STAGESCOPE_STREAMS_ {

inline stagescope_stream Named(cudaStream_t stream) {
  // NOLINTBEGIN(performance-no-int-to-ptr): so CUDA names them.
  return {STAGESCOPE_CUDA_API,
          stream != nullptr ? stream : reinterpret_cast<void*>(STAGESCOPE_DEFAULT_STREAM_)};
  // NOLINTEND(performance-no-int-to-ptr)
}

}  // namespace STAGESCOPE_STREAMS_
}  // namespace detail::cuda

namespace cuda {  // NOLINT(modernize-concat-nested-namespaces)
inline namespace STAGESCOPE_STREAMS_ {

// A stage whose work is on a stream, which must outlive it.
class STAGESCOPE_VARIANT_ Stage : public stagescope::Stage {
 public:
  Stage(cudaStream_t stream, detail::Text name, MetaList meta = {},
        detail::Site site = detail::Site())
      : stagescope::Stage(name, meta, site) {
    if (handle() != 0) stagescope_on_stream(handle(), detail::cuda::Named(stream));
  }
  Stage(const stagescope::Stage& parent, cudaStream_t stream, detail::Text name, MetaList meta = {},
        detail::Site site = detail::Site())
      : stagescope::Stage(parent, name, meta, site) {
    if (handle() != 0) stagescope_on_stream(handle(), detail::cuda::Named(stream));
  }
};

}  // namespace STAGESCOPE_STREAMS_
}  // namespace cuda

// Each library that links the runtime statically has a last error of its own. If these functions
// were not static, the dynamic linker would have all libraries use the first one's.
namespace detail::cuda {  // NOLINT(modernize-concat-nested-namespaces): C++17 cannot.

[[maybe_unused]] static const char* NameOf(int status) {
  return cudaGetErrorName(static_cast<cudaError_t>(status));
}

template <class Status>
static bool Check(const stagescope_place_& place, Status status) {
  static_assert(std::is_enum_v<Status>,
                "it checks a status: of the runtime, the driver or a library");
  const auto code = static_cast<int32_t>(status);
  if (code == 0 && stagescope_is_recording() == 0) return true;
  constexpr bool kIsRuntime = std::is_same_v<Status, cudaError_t>;
  // It is reported here, and so must not be held against the next launch too.
  if (kIsRuntime && code != 0 && code != cudaErrorNotReady) (void)cudaGetLastError();
  return Passed(stagescope_check_(&place, STAGESCOPE_CUDA_API, code,
                                  kIsRuntime ? nullptr : __PRETTY_FUNCTION__,
                                  kIsRuntime && code != 0 ? NameOf(code) : nullptr));
}

[[maybe_unused]] static void DescribeKernel(const void* kernel, stagescope_launch_& launch) {
  cudaFuncAttributes attributes{};
  if (cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess) {
    launch.registers = static_cast<uint64_t>(attributes.numRegs);
    launch.max_threads = static_cast<uint64_t>(attributes.maxThreadsPerBlock);
    launch.static_shared_bytes = attributes.sharedSizeBytes;
    launch.max_dynamic_shared_bytes = static_cast<uint64_t>(attributes.maxDynamicSharedSizeBytes);
#if CUDART_VERSION >= 12030
    (void)cudaFuncGetName(&launch.kernel, kernel);
#endif
  }
  (void)cudaGetLastError();
}

template <class T>
struct Exactly {
  using Type = T;
};

template <class... Parameters>
static bool Launch(const stagescope_place_& place, void (*kernel)(Parameters...), dim3 grid,
                   dim3 block, size_t shared_bytes, cudaStream_t stream,
                   typename Exactly<Parameters>::Type... arguments) {
  const std::array<stagescope_value_, sizeof...(Parameters)> values = {DescribeBytes(arguments)...};
  std::array<void*, sizeof...(Parameters)> addresses = {static_cast<void*>(&arguments)...};
  stagescope_launch_ launch{};
  launch.struct_size = sizeof launch;
  launch.place = place;
  launch.stream = Named(stream);
  launch.name_of_status = NameOf;
  launch.dimensions = 3;
  launch.grid[0] = grid.x, launch.grid[1] = grid.y, launch.grid[2] = grid.z;
  launch.block[0] = block.x, launch.block[1] = block.y, launch.block[2] = block.z;
  launch.shared_bytes = shared_bytes;
  launch.arguments = values.data();
  launch.argument_count = values.size();
  // An error that is found here is reported, so clearing it hides nothing.
  Passed(stagescope_before_launch_(&launch, cudaGetLastError()));
  const auto* function = reinterpret_cast<const void*>(kernel);
  if (launch.is_checked != 0) DescribeKernel(function, launch);
  const cudaError_t status =
      cudaLaunchKernel(function, grid, block, addresses.data(), shared_bytes, stream);
  if (status != cudaSuccess) DescribeKernel(function, launch);
  return Passed(stagescope_after_launch_(&launch, status));
}

}  // namespace detail::cuda
}  // namespace stagescope

// STAGESCOPE_CUDA(call) checks a status of the runtime, the driver, cuFFT, cuBLAS or a like
// library. It is true on success.
#define STAGESCOPE_CUDA(...) \
  ::stagescope::detail::cuda::Check(STAGESCOPE_PLACE_(#__VA_ARGS__), (__VA_ARGS__))
// STAGESCOPE_CUDA_LAUNCH(kernel, grid, block, shared bytes, stream, arguments...) is true on
// success.
#define STAGESCOPE_CUDA_LAUNCH(...) \
  ::stagescope::detail::cuda::Launch(STAGESCOPE_PLACE_(#__VA_ARGS__), __VA_ARGS__)

#endif  // STAGESCOPE_CUDA_HPP
