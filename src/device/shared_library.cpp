#include "device/shared_library.hpp"

#include <filesystem>

namespace stagescope {

std::string BesideOwnLibrary(const char* name) {
  static const char anchor = 0;
  Dl_info self{};
  dladdr(&anchor, &self);
  return std::filesystem::path(self.dli_fname).parent_path() / name;
}

}  // namespace stagescope
