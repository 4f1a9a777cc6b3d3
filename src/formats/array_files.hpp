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

// None if its content is of no format that we read.
std::optional<VariableFile> ReadArrayFile(const std::string& path);
// The files directly in it, in natural order. None if it has no file of arrays.
std::optional<VariableFile> ReadArrayDirectory(const std::string& path);

VariableFile ReadNpy(const std::string& path);
VariableFile ReadNpz(const std::string& path);
VariableFile ReadSafetensors(const std::string& path);
// `layout` is such as "float64[64,48],column-major".
VariableFile ReadRaw(const std::string& path, const std::string& layout);

// An .npy file, wherever it lies.
struct NpySource {
  std::string path;
  uint64_t size = 0;
  std::function<std::string(size_t most)> first_bytes;
  // The file that holds it, and its first byte there.
  std::function<std::pair<std::shared_ptr<const File>, uint64_t>()> locate;
  std::function<void()> check_sum;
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
