#include "server/trace_files.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/file.hpp"
#include "trace/directory.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostNeighbours = 500;

fs::path DirectoryOf(const std::string& trace) {
  std::error_code ignored;
  const fs::path path = fs::exists(trace, ignored) ? trace : trace.substr(0, trace.rfind(':'));
  return path.has_filename() ? path : path.parent_path();
}

}  // namespace

void FileStamp::Add(const std::string& trace) {
  if (trace.empty()) return;
  const auto add = [&](const std::string& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return;
    // The time of the last change of status, which no copy can set back.
    hash +=
        std::hash<std::string>()(fmt::format("{} {} {} {}.{}", path, status.st_ino, status.st_size,
                                             status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
    if (path.ends_with(kEventsSuffix) && !is_being_written) is_being_written = IsHeldByWriter(path);
  };
  add(DirectoryOf(trace));
  std::error_code failure;
  for (fs::recursive_directory_iterator
           file(DirectoryOf(trace), fs::directory_options::skip_permission_denied, failure),
       end;
       !failure && file != end; file.increment(failure))
    add(file->path());
}

void AddNeighbours(const std::string& trace, std::set<std::string>& found) {
  if (trace.empty()) return;
  found.insert(trace);
  const fs::path around = DirectoryOf(trace).parent_path();
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(around.empty() ? "." : around, ignored)) {
    const fs::path path = around / entry.path().filename();
    size_t looked_at = 0;
    for (const auto& file : fs::directory_iterator(entry, ignored)) {
      const std::string name = file.path().filename();
      if (name.ends_with(".events")) found.insert(path);
      if (name.starts_with("MetaData-") && name.ends_with(".json") && path != DirectoryOf(trace)) {
        found.insert(path.string() + ":" + name.substr(9, name.size() - 14));
      }
      if (name.ends_with(".events") || ++looked_at > kMostNeighbours) break;
    }
    if (found.size() > kMostNeighbours) return;
  }
}

}  // namespace stagescope
