// A file of any format that we read, compressed with gzip.
#include <zlib.h>

#include <filesystem>

#include "base/text.hpp"
#include "formats/array_files.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

// It has no name, so nothing is left behind however the command ends.
struct Unpacked {
  std::string original;
  File file = File::Temporary();

  // Runs `work`, whose errors then name the user's file.
  auto Naming(const auto& work) const {
    const auto renamed = [&](std::string message) {
      const std::string own = file.PathByDescriptor();
      const size_t at = message.find(own);
      return at == std::string::npos ? message
                                     : message.replace(at, own.size(), Printable(original));
    };
    try {
      return work();
    } catch (const DamageError& error) {
      throw DamageError(renamed(error.what()));
    } catch (const Error& error) {
      throw Error(renamed(error.what()));
    }
  }
};

void Inflate(const std::string& path, const File& into) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> packed(gzopen(path.c_str(), "rbe"), gzclose);
  if (!packed) throw Error(SystemFailure("open", path));
  std::string bytes(size_t{1} << 20U, '\0');
  for (int count = 0;
       (count = gzread(packed.get(), bytes.data(), static_cast<unsigned>(bytes.size()))) > 0;)
    into.Append({bytes.data(), static_cast<size_t>(count)});
  int status = Z_OK;
  gzerror(packed.get(), &status);
  if (status != Z_OK) {
    throw NotValid(path, "gzip",
                   status == Z_BUF_ERROR ? "it is cut short" : "it fails its checksum");
  }
}

}  // namespace

std::optional<VariableFile> ReadGzip(const std::string& path, const ReadAs& as) {
  const auto unpacked = std::make_shared<const Unpacked>(Unpacked{path});
  Inflate(path, unpacked->file);
  // One that unpacks to itself would never end.
  if (BytesAt(unpacked->file, 0, kGzipMagic.size()) == kGzipMagic) return std::nullopt;
  auto file =
      unpacked->Naming([&] { return ReadArrayFile(unpacked->file.PathByDescriptor(), as); });
  if (!file) return std::nullopt;
  for (Variable& variable : file->variables) {
    if (file->is_one_array) variable.field.name = std::filesystem::path(path).stem().stem();
    if (file->pads_shapes) continue;  // A table is in memory by now.
    variable.open = [unpacked, open = std::move(variable.open)] {
      return ReaderOf([unpacked, inner = unpacked->Naming(open)](uint64_t offset, size_t size,
                                                                 Buffer& scratch) {
        return unpacked->Naming([&] { return inner->Read(offset, size, scratch); });
      });
    };
  }
  return file;
}

}  // namespace stagescope
