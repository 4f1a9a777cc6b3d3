#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {

// Loads one of our optional libraries, from the library directory of the command or of the Python
// package. Throws Error, with the cause alone. One that `has_plugins` shows them its symbols, but
// not in Python, where those would replace the ones that other packages bring.
inline void* ModuleSymbol(const std::string& library, const char* symbol,
                          bool has_plugins = false) {
  namespace fs = std::filesystem;
  static const char anchor = 0;
  Dl_info own{};
  dladdr(&anchor, &own);
  const std::string caller = own.dli_fname == nullptr ? "" : own.dli_fname;
  const fs::path path = caller.ends_with(".so") ? fs::path(caller).parent_path() / "lib" / library
                                                : fs::read_symlink("/proc/self/exe").parent_path() /
                                                      STAGESCOPE_LIBRARY_DIR / library;
  void* handle =
      dlopen(path.c_str(),
             RTLD_LAZY | (has_plugins && !caller.ends_with(".so") ? RTLD_GLOBAL : RTLD_LOCAL));
  void* found = handle == nullptr ? nullptr : dlsym(handle, symbol);
  if (found == nullptr) throw Error(Printable(dlerror()));
  return found;
}

}  // namespace stagescope
