#include "formats/array_files.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "formats/hdf_module.hpp"
#include "trace/file_region.hpp"

namespace stagescope {
namespace {

// It may follow a block of the user's, whose size is a power of two.
bool HasHdf5Signature(const File& file) {
  for (uint64_t offset = 0; offset < file.Size(); offset = std::max<uint64_t>(512, 2 * offset)) {
    if (BytesAt(file, offset, 8) == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

}  // namespace

std::string BytesAt(const File& file, uint64_t offset, size_t most) {
  const uint64_t size = file.Size();
  return file.ReadText(offset, std::min<uint64_t>(most, size - std::min(offset, size)));
}

DamageError NotValid(const std::string& path, std::string_view format, std::string_view cause) {
  return DamageError{Quoted(path) + " is not a valid " + std::string(format) +
                     " file: " + Printable(cause) + ". Restore it from a copy, or write it again"};
}

Variable VariableAt(FieldInfo field, const std::string& path, uint64_t start, size_t swapped) {
  const uint64_t bytes = field.bytes();
  return {std::move(field), [=] {
            return FileRegion(std::make_shared<File>(File::OpenForReading(path)), start, bytes,
                              swapped);
          }};
}

std::optional<VariableFile> ReadArrayFile(const std::string& path, const ReadAs& as) {
  const File file = File::OpenForReading(path);
  const std::string start = BytesAt(file, 0, 16);
  if (start.starts_with(kNpyMagic)) return ReadNpy(path, as);
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return ReadNpz(path, as);
  if (start.starts_with(kGzipMagic)) return ReadGzip(path, as);
  if (start.starts_with("CDF") && start.size() > 3 && start[3] <= 5)
    return LoadHdfModule(path).read_netcdf(path);
  // The length of its header, which is far below 4 GiB, and then an object.
  if (start.size() > 8 && start[8] == '{' && NumberAt<uint32_t>(start, 4) == 0)
    return ReadSafetensors(path);
  if (HasHdf5Signature(file)) return LoadHdfModule(path).read_hdf5(path);
  if (Trimmed(start).starts_with('{')) return ReadShards(path);
  return as.may_be_text ? ReadTextTable(path) : std::nullopt;
}

}  // namespace stagescope
