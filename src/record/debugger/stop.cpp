#include "record/debugger/stop.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iterator>

namespace stagescope {
namespace {

bool IsOnlyThread() {
  std::error_code error;
  return std::distance(std::filesystem::directory_iterator("/proc/self/task", error), {}) == 1;
}

// Looked up at run time: the recorder links neither the program's C++ nor its Fortran library.
void FlushLanguageBuffers() {
  void* cout = dlsym(RTLD_DEFAULT, "_ZSt4cout");
  void* flush_stream = dlsym(RTLD_DEFAULT, "_ZNSo5flushEv");
  // Unless the program includes <iostream>, std::cout may never have been constructed.
  if (cout != nullptr && *static_cast<void**>(cout) != nullptr && flush_stream != nullptr) {
    reinterpret_cast<void* (*)(void*)>(flush_stream)(cout);
  }
  if (void* flush_units = dlsym(RTLD_DEFAULT, "_gfortran_flush_i4")) {
    reinterpret_cast<void (*)(void*)>(flush_units)(nullptr);
  }
  (void)std::fflush(nullptr);
}

}  // namespace

void StopProgram(int status, void (*flush)()) {
  if (flush != nullptr) flush();
  if (IsOnlyThread()) std::exit(status);
  // Exit handlers would destroy statics that the other threads are still using.
  FlushLanguageBuffers();
  _exit(status);
}

}  // namespace stagescope
