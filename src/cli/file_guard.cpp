#include "cli/file_guard.hpp"

#include <cstdlib>
#include <map>
#include <ranges>

#include <sys/stat.h>
#include "base/file.hpp"
#include "base/text.hpp"
#include "cli/installation.hpp"
#include "guard/journal.hpp"
#include "trace/directory.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

std::string Extended(const char* variable, const std::string& more) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? more : value + (":" + more);
}

// Whether something is there, and is not the directory or the very file that was saved.
bool IsReplaced(const fs::path& copy, const fs::path& path) {
  struct stat now{};
  if (stat(path.c_str(), &now) != 0) return false;
  if (S_ISDIR(now.st_mode)) return !fs::is_directory(fs::symlink_status(copy));
  std::error_code ignored;
  return fs::read_symlink(copy.parent_path() / kJournalInode, ignored) !=
         std::to_string(now.st_ino);
}

// In place, for the sake of hard links and of the file's owner.
void Restore(const fs::path& copy, const fs::path& path) {
  if (fs::is_directory(fs::symlink_status(copy))) {
    fs::create_directory(path, copy);
  } else if (fs::is_symlink(copy)) {
    fs::copy_symlink(copy, path);
  } else if (!fs::exists(path) || fs::last_write_time(path) != fs::last_write_time(copy) ||
             !HaveSameBytes(copy, path)) {
    std::error_code failure;
    fs::copy_file(copy, path, fs::copy_options::overwrite_existing, failure);
    if (failure) {
      fs::rename(copy, path);  // That needs no room.
      return;
    }
    fs::last_write_time(path, fs::last_write_time(copy), failure);
  }
}

}  // namespace

FileGuard::FileGuard(const std::string& journal, Launch& launch)
    : journal_(fs::absolute(journal)), launch_(launch) {
  if (!fs::create_directories(journal_) && !fs::is_empty(journal_)) {
    throw Error(Quoted(journal) +
                " holds files that a check which was killed had saved. Put them back or remove it");
  }
  fs::permissions(journal_, fs::perms::owner_all);
  fs::path library = RequireInstalled(Beside(STAGESCOPE_LIBRARY_DIR) + "/libstagescope_guard.so");
  // The loader splits LD_PRELOAD at spaces too.
  if (library.native().find(' ') != std::string::npos) {
    launch.variables["LD_LIBRARY_PATH"] = Extended("LD_LIBRARY_PATH", library.parent_path());
    library = library.filename();
  }
  launch.variables["LD_PRELOAD"] = Extended("LD_PRELOAD", library);
  launch.variables["ASAN_OPTIONS"] = Extended("ASAN_OPTIONS", "verify_asan_link_order=0");
  launch.variables[kJournalVariable] = journal_;
}

void FileGuard::OnlyList() const { File::OpenForWriting(journal_ / kJournalOnlyLists); }

fs::path FileGuard::TracePath() const { return fs::weakly_canonical(fs::absolute(launch_.trace)); }

FileGuard::Copies FileGuard::AllCopies() const {
  Copies copies;
  for (const fs::path& entry : fs::directory_iterator(journal_)) {
    if (!entry.filename().native().starts_with('.'))
      copies[fs::read_symlink(entry / kJournalPath)] = entry / kJournalCopy;
  }
  return copies;
}

FileGuard::Copies FileGuard::UsersCopies() const {
  Copies copies = AllCopies();
  copies.erase(fs::weakly_canonical(fs::absolute(launch_.log)));
  const fs::path trace = TracePath();
  std::erase_if(copies, [&](const auto& entry) { return entry.first.parent_path() == trace; });
  return copies;
}

std::vector<std::string> FileGuard::Written() const {
  std::vector<std::string> paths;
  for (const auto& [path, copy] : UsersCopies()) {
    if (std::error_code ignored; fs::is_regular_file(fs::symlink_status(path, ignored)))
      paths.push_back(path);
  }
  return paths;
}

bool FileGuard::PutBack() try {
  const fs::path trace = TracePath();
  const Copies all = AllCopies();
  bool is_whole = true;
  for (const ProcessName& process :
       fs::exists(trace) ? ListTrace(trace).processes : std::vector<ProcessName>())
    is_whole = is_whole && all.contains(trace / (process.Stem() + std::string(kEventsSuffix)));
  const Copies copies = UsersCopies();
  // Links go first, so that nothing is removed through one.
  for (const auto& [path, copy] : copies) {
    if (fs::is_symlink(path)) fs::remove(path);
  }
  for (const auto& [path, copy] : copies | std::views::reverse) {
    // A directory that somebody else has put files in stays.
    if (IsReplaced(copy, path) && (!fs::is_directory(path) || fs::is_empty(path))) fs::remove(path);
  }
  for (const auto& [path, copy] : copies) {
    if (fs::exists(fs::symlink_status(copy))) Restore(copy, path);
  }
  fs::remove_all(journal_);
  return is_whole;
} catch (const fs::filesystem_error& error) {
  throw Error("cannot put back " +
              Quoted(error.path2().empty() ? error.path1().native() : error.path2().native()) +
              ": " + error.code().message() +
              ". The files that the altered run changed are saved in " + Quoted(journal_.native()));
}

}  // namespace stagescope
