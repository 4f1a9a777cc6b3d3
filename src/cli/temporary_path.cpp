#include "cli/temporary_path.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"

namespace stagescope {
namespace {

std::atomic<const TemporaryPath*> innermost_temporary = nullptr;

// With system calls alone, since it runs in a signal handler.
void RemoveTree(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0) return;
  const int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (directory < 0) return;
  alignas(dirent64) std::array<char, 2048> entries{};
  for (ssize_t size = 0; (size = getdents64(directory, entries.data(), entries.size())) > 0;) {
    for (const char* at = entries.data(); at < entries.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(at);
      const std::string_view inner = static_cast<const char*>(entry->d_name);
      if (inner != "." && inner != "..") RemoveTree(directory, entry->d_name);
      at += entry->d_reclen;
    }
  }
  close(directory);
  unlinkat(parent, name, AT_REMOVEDIR);
}

}  // namespace

TemporaryPath::TemporaryPath(std::string path)
    : path_(std::move(path)), outer_(innermost_temporary) {
  innermost_temporary = this;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = RemoveAllAndEnd;
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, nullptr);
  }
}

TemporaryPath::~TemporaryPath() {
  RemoveTree(AT_FDCWD, path_.c_str());
  innermost_temporary = outer_;
}

TemporaryPath TemporaryPath::NewDirectory(const std::string& parent) {
  std::string path = std::filesystem::absolute(parent + "/.stagescope-XXXXXX").lexically_normal();
  if (mkdtemp(path.data()) == nullptr) {
    path = std::filesystem::temp_directory_path() / "stagescope-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) throw Error(SystemFailure("make", path));
  }
  return TemporaryPath(path);
}

void TemporaryPath::RemoveAllAndEnd(int signal) {
  for (const TemporaryPath* each = innermost_temporary; each != nullptr; each = each->outer_) {
    RemoveTree(AT_FDCWD, each->path_.c_str());
  }
  (void)std::signal(signal, SIG_DFL);
  (void)std::raise(signal);
}

}  // namespace stagescope
