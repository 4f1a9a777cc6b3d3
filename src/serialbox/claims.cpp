#include "serialbox/claims.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace stagescope::serialbox {
namespace {

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

void Remove(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) throw Error(SystemFailure("remove", path));
}

}  // namespace

void RequireNoWriter(const Location& location) {
  if (!Exists(location.Journal()) || File::OpenForWriting(location.Journal()).TryLock()) return;
  throw Error("another process is writing the archive " + Quoted(location.Path(location.prefix)) +
              ". Give each process its own prefix, as mpi_rank does");
}

void RemoveArchive(const Location& location) {
  Index index;
  try {
    if (location.Exists()) index = ReadIndex(location);
  } catch (const Error&) {
    index = {};  // The data files of a spoilt index are replaced as their fields are written.
  }
  for (const std::string& path : {location.MainIndex(), location.Journal(), location.RecordIndex()})
    Remove(path);
  for (const auto& [name, field] : index.fields) {
    if (!field.records.empty()) Remove(location.Data(name));
  }
}

void ClaimDataFile(const Location& location, const std::string& field) {
  if (!Exists(location.Data(field))) return;
  const std::string stem = location.prefix + "_" + field;
  for (size_t split = stem.find('_'); split != std::string::npos;
       split = stem.find('_', split + 1)) {
    const Location other{location.directory, stem.substr(0, split)};
    if (other.prefix == location.prefix || !other.Exists() ||
        !ReadIndex(other).fields.contains(stem.substr(split + 1))) {
      continue;
    }
    throw Error("field " + Quoted(field) + " would replace " + Quoted(location.Data(field)) +
                ", which belongs to the prefix " + Quoted(other.prefix) +
                ". Use another name or directory");
  }
  Remove(location.Data(field));
}

}  // namespace stagescope::serialbox
