#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/file.hpp"
#include "formats/variables.hpp"

// The readers of files of arrays. All throw DamageError or Error.
namespace stagescope {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::string_view kGzipMagic = "\x1F\x8B\x08";

// What the user has said of a file.
struct ReadAs {
  std::optional<ElementType> untyped;  // The type of the arrays for which it gives only a size.
  bool may_be_text = true;
};

// None if its content is of no format that we read.
std::optional<VariableFile> ReadArrayFile(const std::string& path, const ReadAs& as = {});
// The files directly in it, in natural order. None if it has no file of arrays.
std::optional<VariableFile> ReadArrayDirectory(const std::string& path, const ReadAs& as = {});

VariableFile ReadNpy(const std::string& path, const ReadAs& as = {});
VariableFile ReadNpz(const std::string& path, const ReadAs& as = {});
VariableFile ReadSafetensors(const std::string& path);
// The index of a checkpoint in several safetensors files. None if it is other JSON.
std::optional<VariableFile> ReadShards(const std::string& path);
std::optional<VariableFile> ReadTextTable(const std::string& path);
std::optional<VariableFile> ReadGzip(const std::string& path, const ReadAs& as);
// `layout` is such as "float64[64,48],column-major".
VariableFile ReadRaw(const std::string& path, const std::string& layout);
// The bytes of a file; or if it is made of Fortran's records, those of the records.
std::string ReadWithoutMarkers(const std::string& path);

// An .npy file, wherever it lies.
struct NpySource {
  std::string path;
  uint64_t size = 0;
  std::function<std::string(size_t most)> first_bytes;
  // The file that holds it, and its first byte there.
  std::function<std::pair<std::shared_ptr<const File>, uint64_t>()> locate;
  std::function<void()> check_sum;
  ReadAs as;
};
void AddNpy(const std::string& name, const NpySource& source, VariableFile& file);

// The start of an .npy file, for an array of a type that numpy has.
std::string NpyHeader(ElementType type, const Shape& shape, Order order);
// Empty for a type that the format lacks.
std::string_view SafetensorsName(ElementType type);

// With the byte order of the machine; zeros where the file has ended.
template <class Number>
Number NumberAt(std::string_view bytes, size_t offset) {
  Number number = 0;
  if (offset <= bytes.size()) bytes.copy(reinterpret_cast<char*>(&number), sizeof number, offset);
  return number;
}
std::string BytesAt(const File& file, uint64_t offset, size_t most);
DamageError NotValid(const std::string& path, std::string_view format, std::string_view cause);
// A variable that lies in a file as it is.
Variable VariableAt(FieldInfo field, const std::string& path, uint64_t start, size_t swapped = 1);

}  // namespace stagescope
