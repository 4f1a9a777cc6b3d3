#pragma once

#include <dlfcn.h>
#include <link.h>

#include <mutex>
#include <string>

namespace stagescope {

// The path of a file in the directory of the library or the program that this code is linked into.
std::string BesideOwnLibrary(const char* name);

// A child that is forked while a thread walks the loader's list would inherit the list's lock. So
// walks hold this, and so must a fork.
inline std::mutex loader_mutex;

inline void WalkLoadedObjects(int (*visit)(dl_phdr_info*, size_t, void*), void* data) {
  const std::scoped_lock lock(loader_mutex);
  dl_iterate_phdr(visit, data);
}

// A function of a library that is loaded at run time. It is null if the library lacks it.
template <class... Parameters>
struct Import {
  Import(void* library, const char* name)
      : function(reinterpret_cast<int (*)(Parameters...)>(dlsym(library, name))) {}

  int operator()(Parameters... arguments) const { return function(arguments...); }
  explicit operator bool() const { return function != nullptr; }

  int (*function)(Parameters...);
};

}  // namespace stagescope
