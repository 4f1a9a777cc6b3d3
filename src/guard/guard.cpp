// Preloaded into the runs of `check`. Before a path is first changed it is saved in the journal,
// and if that fails, so does the change.

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <new>
#include <string>

#include <sys/stat.h>
#include <array>
#include "guard/journal.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

const std::string* JournalFromEnvironment() noexcept {
  const char* path = std::getenv(kJournalVariable);
  return path == nullptr ? nullptr : new (std::nothrow) std::string(path);
}

// Taken at once, since the program may clear its environment. It is null until `new` returns: a
// preloaded sanitizer starts in the first allocation, and calls mkdir before it can serve us.
const std::string* const journal = JournalFromEnvironment();
thread_local bool is_saving = false;

void Save(const fs::path& path, bool is_new) {
  const fs::path entry = fs::path(*journal) / std::to_string(fs::hash_value(path));
  const fs::file_status status =
      is_new ? fs::file_status(fs::file_type::not_found) : fs::symlink_status(path);
  if (fs::is_other(status) || path.native().starts_with("/proc/") ||
      path.native().starts_with("/sys/") || fs::exists(entry))
    return;
  std::string draft = *journal + "/.XXXXXX";
  if (mkdtemp(draft.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  const fs::path copy = fs::path(draft) / kJournalCopy;
  fs::create_symlink(path, fs::path(draft) / kJournalPath);
  if (fs::is_directory(status)) fs::create_directory(copy, path);
  if (fs::is_symlink(status)) fs::copy_symlink(path, copy);
  if (struct stat file{}; fs::is_regular_file(status) && stat(path.c_str(), &file) == 0 &&
                          !fs::exists(fs::path(*journal) / kJournalOnlyLists)) {
    fs::copy_file(path, copy);
    fs::last_write_time(copy, fs::last_write_time(path));
    fs::create_symlink(std::to_string(file.st_ino), fs::path(draft) / kJournalInode);
  }
  // Of several processes the first wins, and none has changed the path before that.
  if (std::rename(draft.c_str(), entry.c_str()) != 0) fs::remove_all(draft);
}

// Without links, so that a file has one name; but the last is followed only for `contents`.
fs::path Resolve(int directory, const char* name, bool contents) {
  fs::path path = name;
  if (path.is_relative()) {
    path =
        (directory == AT_FDCWD ? fs::current_path()
                               : fs::read_symlink("/proc/self/fd/" + std::to_string(directory))) /
        path;
  }
  if (!path.has_filename()) path = path.parent_path();
  for (int links = 0; contents && links < 40 && fs::is_symlink(path); ++links)
    path = path.parent_path() / fs::read_symlink(path);
  return (fs::weakly_canonical(path.parent_path()) / path.filename()).lexically_normal();
}

template <class Work>
bool Journal(Work work) noexcept {
  if (journal == nullptr || is_saving) return true;
  int failure = 0;
  const int saved_errno = errno;
  is_saving = true;
  try {
    work();
  } catch (const std::system_error& error) {
    failure = error.code().value();
  } catch (const std::exception&) {
    failure = ENOMEM;
  }
  is_saving = false;
  errno = failure != 0 ? failure : saved_errno;
  return failure == 0;
}

bool Keep(int directory, const char* name, bool contents = false) {
  return name == nullptr || *name == '\0' ||
         Journal([&] { Save(Resolve(directory, name, contents), false); });
}

bool KeepIfWritten(int directory, const char* name, int flags) {
  const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)) != 0;
  return !writes || (flags & O_TMPFILE) == O_TMPFILE || Keep(directory, name, true);
}

bool KeepIfWritten(const char* name, const char* mode) {
  return std::strpbrk(mode, "wa+") == nullptr || Keep(AT_FDCWD, name, true);
}

bool KeepBoth(int from_directory, const char* from, int to_directory, const char* to) {
  return Journal([&] {
    const std::array ends = {Resolve(from_directory, from, false),
                             Resolve(to_directory, to, false)};
    for (const fs::path& end : ends) {
      Save(end, false);
      if (!fs::is_directory(fs::symlink_status(end))) continue;
      for (const fs::path& inner : fs::recursive_directory_iterator(end)) {
        for (const fs::path& each : ends) Save(each / inner.lexically_relative(end), false);
      }
    }
  });
}

// The name of a temporary file is known only once it has been made.
template <class Result>
Result Made(const char* name, Result result) {
  if (access(name, F_OK) == 0) Journal([&] { Save(Resolve(AT_FDCWD, name, false), true); });
  return result;
}

template <class Result, class... Arguments>
Result CallNext(bool is_kept, const char* symbol, Arguments... arguments) {
  if (is_kept) return reinterpret_cast<Result (*)(...)>(dlsym(RTLD_NEXT, symbol))(arguments...);
  if constexpr (std::is_pointer_v<Result>) {
    return nullptr;
  } else {
    return -1;
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists of parameters.
// Under a name of our own, so that the C library's declaration does not get in the way.
#define DEFINE(Result, symbol, parameters, body)                                 \
  [[gnu::visibility("default")]] Result Guarded##symbol parameters asm(#symbol); \
  Result Guarded##symbol parameters { return body; }
#define GUARD(Result, symbol, parameters, keep, ...) \
  DEFINE(Result, symbol, parameters, CallNext<Result>(keep, #symbol, __VA_ARGS__))
#define GUARD_64(Result, symbol, ...) \
  GUARD(Result, symbol, __VA_ARGS__) GUARD(Result, symbol##64, __VA_ARGS__)
#define OPEN(symbol)                                                                            \
  GUARD(int, symbol, (Text path, int flags, mode_t mode), KeepIfWritten(AT_FDCWD, path, flags), \
        path, flags, mode)
#define OPEN_AT(symbol)                                                                           \
  GUARD(int, symbol, (int at, Text path, int flags, mode_t mode), KeepIfWritten(at, path, flags), \
        at, path, flags, mode)
#define TEMPORARY(Result, symbol)                             \
  DEFINE(Result, symbol, (char* name, int first, int second), \
         Made(name, CallNext<Result>(true, #symbol, name, first, second)))
// NOLINTEND(bugprone-macro-parentheses)

using Text = const char*;
// clang-format off
OPEN(open) OPEN(open64) OPEN(__open_2) OPEN(__open64_2)
OPEN_AT(openat) OPEN_AT(openat64) OPEN_AT(__openat_2) OPEN_AT(__openat64_2)
TEMPORARY(int, mkstemp) TEMPORARY(int, mkostemp) TEMPORARY(int, mkstemps) TEMPORARY(int, mkostemps)
TEMPORARY(int, mkstemp64) TEMPORARY(int, mkostemp64) TEMPORARY(int, mkstemps64)
TEMPORARY(int, mkostemps64) TEMPORARY(char*, mkdtemp)
GUARD_64(int, creat, (Text path, mode_t mode), Keep(AT_FDCWD, path, true), path, mode)
GUARD_64(int, truncate, (Text path, off64_t size), Keep(AT_FDCWD, path, true), path, size)
GUARD_64(void*, fopen, (Text path, Text mode), KeepIfWritten(path, mode), path, mode)
GUARD_64(void*, freopen, (Text path, Text mode, void* file), KeepIfWritten(path, mode),
         path, mode, file)
GUARD(int, remove, (Text path), Keep(AT_FDCWD, path), path)
GUARD(int, unlink, (Text path), Keep(AT_FDCWD, path), path)
GUARD(int, unlinkat, (int at, Text path, int flags), Keep(at, path), at, path, flags)
GUARD(int, rmdir, (Text path), Keep(AT_FDCWD, path), path)
GUARD(int, mkdir, (Text path, mode_t mode), Keep(AT_FDCWD, path), path, mode)
GUARD(int, mkdirat, (int at, Text path, mode_t mode), Keep(at, path), at, path, mode)
GUARD(int, symlink, (Text from, Text to), Keep(AT_FDCWD, to), from, to)
GUARD(int, symlinkat, (Text from, int at, Text to), Keep(at, to), from, at, to)
GUARD(int, link, (Text from, Text to), KeepBoth(AT_FDCWD, from, AT_FDCWD, to), from, to)
GUARD(int, linkat, (int in, Text from, int at, Text to, int flags), KeepBoth(in, from, at, to),
      in, from, at, to, flags)
GUARD(int, rename, (Text from, Text to), KeepBoth(AT_FDCWD, from, AT_FDCWD, to), from, to)
GUARD(int, renameat, (int in, Text from, int at, Text to), KeepBoth(in, from, at, to),
      in, from, at, to)
GUARD(int, renameat2, (int in, Text from, int at, Text to, unsigned flags),
      KeepBoth(in, from, at, to), in, from, at, to, flags)
// clang-format on

}  // namespace stagescope
