#include "formats/array_files.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "formats/hdf_module.hpp"
#include "trace/file_region.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

// It may follow a block of the user's, whose size is a power of two.
bool HasHdf5Signature(const File& file) {
  for (uint64_t offset = 0; offset < file.Size(); offset = std::max<uint64_t>(512, 2 * offset)) {
    if (BytesAt(file, offset, 8) == "\x89HDF\r\n\x1a\n") return true;
  }
  return false;
}

// "step_9" comes before "step_10".
std::string NaturalKey(std::string_view name) {
  constexpr size_t kWidth = 32;
  constexpr std::string_view kDigits = "0123456789";
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of(kDigits, at), name.size()) - at;
    if (digits > 0) key.append(kWidth - std::min(digits, kWidth), '0');
    key += name.substr(at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return key + '\0' + std::string(name);
}

void AddFile(const std::string& stem, VariableFile part, VariableFile& all) {
  const auto named = [&](const std::string& name) {
    return part.is_one_array ? stem : stem + "/" + name;
  };
  for (Variable& variable : part.variables) {
    variable.field.name = named(variable.field.name);
    all.Add(std::move(variable));
  }
  for (const Skipped& each : part.skipped) all.skipped.push_back({named(each.name), each.reason});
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

std::optional<VariableFile> ReadArrayFile(const std::string& path) {
  const File file = File::OpenForReading(path);
  const std::string start = BytesAt(file, 0, 16);
  if (start.starts_with(kNpyMagic)) return ReadNpy(path);
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return ReadNpz(path);
  if (start.starts_with("CDF") && start.size() > 3 && start[3] <= 5)
    return LoadHdfModule(path).read_netcdf(path);
  // The length of its header, which is far below 4 GiB, and then an object.
  if (start.size() > 8 && start[8] == '{' && NumberAt<uint32_t>(start, 4) == 0)
    return ReadSafetensors(path);
  if (HasHdf5Signature(file)) return LoadHdfModule(path).read_hdf5(path);
  return std::nullopt;
}

std::optional<VariableFile> ReadArrayDirectory(const std::string& path) {
  std::vector<std::pair<std::string, fs::path>> entries;
  for (const auto& entry : fs::directory_iterator(path)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.')) entries.emplace_back(NaturalKey(name), entry.path());
  }
  std::ranges::sort(entries);
  VariableFile all{.format = "directory of arrays"};
  bool has_arrays = false;
  for (const auto& [key, entry] : entries) {
    auto part = fs::is_regular_file(entry) ? ReadArrayFile(entry) : std::nullopt;
    has_arrays = has_arrays || part;
    if (part) {
      AddFile(entry.stem(), std::move(*part), all);
      continue;
    }
    // What should hold arrays and does not must not pass unseen, as a README may.
    constexpr std::array<std::string_view, 9> kSuffixes = {
        ".npy", ".npz", ".safetensors", ".nc", ".nc4", ".h5", ".hdf5", ".bin", ".dat"};
    const bool is_directory = fs::is_directory(entry);
    all.skipped.push_back(
        {entry.filename(), is_directory ? "it is a directory" : "it is in no format that is read",
         is_directory || std::ranges::count(kSuffixes, entry.extension().native()) > 0, entry});
  }
  return has_arrays ? std::optional(std::move(all)) : std::nullopt;
}

}  // namespace stagescope
