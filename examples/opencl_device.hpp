// Sets up the first OpenCL device for an example.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <stagescope/opencl.hpp>

class OpenClDevice {
 public:
  explicit OpenClDevice(const char* source) {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    cl_int status = CL_SUCCESS;
    STAGESCOPE_OPENCL(clGetPlatformIDs(1, &platform, nullptr));
    STAGESCOPE_OPENCL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    STAGESCOPE_OPENCL(status);
    // Without this property, a queue's stages have no device time.
    queue_ = clCreateCommandQueue(context_, device, CL_QUEUE_PROFILING_ENABLE, &status);
    STAGESCOPE_OPENCL(status);
    program_ = clCreateProgramWithSource(context_, 1, &source, nullptr, &status);
    STAGESCOPE_OPENCL(status);
    STAGESCOPE_OPENCL(clBuildProgram(program_, 1, &device, "", nullptr, nullptr));
  }

  [[nodiscard]] cl_command_queue Queue() const { return queue_; }

  [[nodiscard]] cl_kernel Kernel(const char* name) const {
    cl_int status = CL_SUCCESS;
    cl_kernel kernel = clCreateKernel(program_, name, &status);
    STAGESCOPE_OPENCL(status);
    return kernel;
  }

  [[nodiscard]] cl_mem Allocate(size_t bytes) const {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, &status);
    STAGESCOPE_OPENCL(status);
    return buffer;
  }

  void Upload(cl_mem to, const void* from, size_t bytes) const {
    stagescope::opencl::Stage stage(queue_, "upload");
    stage.declare(STAGESCOPE_UPLOAD, bytes);
    STAGESCOPE_OPENCL(
        clEnqueueWriteBuffer(queue_, to, CL_TRUE, 0, bytes, from, 0, nullptr, nullptr));
  }

  void Download(void* to, cl_mem from, size_t bytes) const {
    stagescope::opencl::Stage stage(queue_, "download");
    stage.declare(STAGESCOPE_DOWNLOAD, bytes);
    STAGESCOPE_OPENCL(
        clEnqueueReadBuffer(queue_, from, CL_TRUE, 0, bytes, to, 0, nullptr, nullptr));
  }

 private:
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  cl_program program_ = nullptr;
};
