// What scenarios.cpp needs of a device, in OpenCL.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <chrono>
#include <stagescope/opencl.hpp>
#include <string>
#include <vector>

#define LAUNCH(kernel, threads, queue, array, value)                                       \
  STAGESCOPE_OPENCL_LAUNCH(Gpu().Kernel(#kernel), {((array).count + 63) / 64 * (threads)}, \
                           {threads}, queue, (array).memory, (array).count,                \
                           Gpu().Scaled(#kernel, value))
#define FAILING_CALL STAGESCOPE_OPENCL(clFinish(nullptr))

inline const char* kernel_source = R"(
kernel void add(global float* data, int count, float value) {
  if (get_global_id(0) < count) data[get_global_id(0)] += value;
}
kernel void divide(global float* data, int count, float value) {
  const size_t i = get_global_id(0);
  if (i < count) data[i] = data[i] * (data[i] - value) / (2 * (data[i] - value));
}
kernel void add_slowly(global float* data, int count, float rounds) {
  if (get_global_id(0) != 0) return;
  uint state = count;  // It is never 0, which the compiler cannot know.
  for (long i = 0; i < (long)rounds; ++i) state = state * state + 1;
  for (int i = 0; i < count; ++i) data[i] += state == 0 ? 2 : 1;
}
)";

using Stage = stagescope::opencl::Stage;
using Queue = cl_command_queue;

struct Array {
  cl_mem memory = nullptr;
  int count = 0;

  [[nodiscard]] auto From(size_t first = 0) const {
    return stagescope::opencl::Buffer<float>(memory, first);
  }
};

struct Device {
  Device() {
    cl_platform_id platform = nullptr;
    STAGESCOPE_OPENCL(clGetPlatformIDs(1, &platform, nullptr));
    STAGESCOPE_OPENCL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr));
    context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
    program = clCreateProgramWithSource(context, 1, &kernel_source, nullptr, nullptr);
    STAGESCOPE_OPENCL(clBuildProgram(program, 1, &id, "", nullptr, nullptr));
    // A kernel has no clock, so its rounds are timed. The first launch also compiles it.
    constexpr float kRounds = 1e7;
    const Array array{clCreateBuffer(context, 0, sizeof(float), nullptr, nullptr), 1};
    Queue queue = clCreateCommandQueue(context, id, 0, nullptr);
    for (int launch = 0; launch < 3; ++launch) {
      const auto begin = std::chrono::steady_clock::now();
      Enqueue(queue, "add_slowly", array, 64, kRounds);
      clFinish(queue);
      const std::chrono::duration<float, std::milli> time =
          std::chrono::steady_clock::now() - begin;
      rounds_per_ms = std::max(rounds_per_ms, kRounds / time.count());
    }
  }

  [[nodiscard]] cl_kernel Kernel(const char* name) const {
    return clCreateKernel(program, name, nullptr);
  }

  [[nodiscard]] float Scaled(const std::string& kernel, float value) const {
    return kernel == "add_slowly" ? value * rounds_per_ms : value;
  }

  void Enqueue(Queue queue, const char* name, const Array& array, size_t threads,
               float value) const {
    cl_kernel kernel = Kernel(name);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<const void*>(&array.memory));
    clSetKernelArg(kernel, 1, sizeof array.count, &array.count);
    clSetKernelArg(kernel, 2, sizeof value, &value);
    clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &threads, &threads, 0, nullptr, nullptr);
  }

  cl_device_id id = nullptr;
  cl_context context = nullptr;
  cl_program program = nullptr;
  float rounds_per_ms = 0;
};

inline const Device& Gpu() {
  static const Device device;
  return device;
}

inline Queue NewQueue() {
  const bool is_plain = std::getenv("WITHOUT_PROFILING") != nullptr;
  return clCreateCommandQueue(Gpu().context, Gpu().id, is_plain ? 0 : CL_QUEUE_PROFILING_ENABLE,
                              nullptr);
}

inline Array NewArray(int count) {
  return {clCreateBuffer(Gpu().context, CL_MEM_READ_WRITE, count * sizeof(float), nullptr, nullptr),
          count};
}

inline void Finish(Queue queue) { STAGESCOPE_OPENCL(clFinish(queue)); }

inline void Upload(Queue queue, const Array& to, const std::vector<float>& from) {
  STAGESCOPE_OPENCL(clEnqueueWriteBuffer(queue, to.memory, CL_TRUE, 0, to.count * sizeof(float),
                                         from.data(), 0, nullptr, nullptr));
}

inline void Download(Queue queue, std::vector<float>& to, const Array& from) {
  STAGESCOPE_OPENCL(clEnqueueReadBuffer(queue, from.memory, CL_TRUE, 0, from.count * sizeof(float),
                                        to.data(), 0, nullptr, nullptr));
}

// The slow kernel before it keeps a fault from happening before the next launch.
inline void AddUnchecked(Queue queue, Array array, unsigned threads) {
  Gpu().Enqueue(queue, "add_slowly", NewArray(1), 64, Gpu().Scaled("add_slowly", 100));
  Gpu().Enqueue(queue, "add", array, threads, 1);
}

// Holds up a queue until it is opened.
class Gate {
 public:
  explicit Gate(Queue queue) : event_(clCreateUserEvent(Gpu().context, nullptr)) {
    STAGESCOPE_OPENCL(clEnqueueBarrierWithWaitList(queue, 1, &event_, nullptr));
  }
  void Open() { STAGESCOPE_OPENCL(clSetUserEventStatus(event_, CL_COMPLETE)); }

 private:
  cl_event event_;
};
