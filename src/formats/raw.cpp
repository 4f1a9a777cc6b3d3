#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "formats/array_files.hpp"

namespace stagescope {
namespace {

struct RawLayout {
  FieldInfo field;
  bool is_big_endian = false;
  uint64_t offset = 0;
};

std::optional<RawLayout> ParseLayout(std::string_view text) {
  const size_t open = text.find('[');
  const size_t close = text.find(']', open);
  RawLayout layout;
  int64_t code = 1;
  while (ElementTypeFromCode(code) &&
         Traits(*ElementTypeFromCode(code)).name != text.substr(0, open))
    ++code;
  if (close == std::string_view::npos || !ElementTypeFromCode(code)) return std::nullopt;
  layout.field.type = *ElementTypeFromCode(code);
  for (const std::string_view word : SplitUnescaped(text.substr(open + 1, close - open - 1), ',')) {
    const auto extent = ParseNumber<int64_t>(Trimmed(word));
    if (!extent || *extent < -1) return std::nullopt;
    layout.field.shape.push_back(*extent);
  }
  for (std::string_view word : SplitUnescaped(text.substr(close + 1), ',')) {
    word = Trimmed(word);
    const auto offset =
        word.starts_with("offset=") ? ParseNumber<uint64_t>(word.substr(7)) : std::nullopt;
    if (offset) layout.offset = *offset;
    if (word == "column-major") layout.field.order = Order::kColumnMajor;
    if (word == "big-endian") layout.is_big_endian = true;
    if (!word.empty() && !offset && word != "column-major" && word != "big-endian")
      return std::nullopt;
  }
  return layout;
}

}  // namespace

VariableFile ReadRaw(const std::string& path, const std::string& layout) {
  auto parsed = ParseLayout(layout);
  if (!parsed) {
    throw Error(Quoted(layout) + " is not the layout of a raw file. Write it as " +
                ShellWord(path + ":float64[64,48]") +
                ", and add any of ,column-major ,big-endian and ,offset=BYTES");
  }
  auto& [field, is_big_endian, offset] = *parsed;
  field.name = std::filesystem::path(path).stem();
  const uint64_t size = File::OpenForReading(path).Size();
  const uint64_t held = size - std::min(size, offset);
  if (const auto open = std::ranges::find(field.shape, -1); open != field.shape.end()) {
    *open = 1;
    if (!field.Fault() && field.bytes() > 0) *open = static_cast<int64_t>(held / field.bytes());
  }
  if (const auto fault = field.Fault())
    throw Error(Quoted(path + ":" + layout) + " cannot be read: " + *fault);
  // A Fortran record ends with a marker like the one that it starts with.
  if (held != field.bytes() && held != field.bytes() + offset) {
    throw Error(Quoted(path) + " has " + std::to_string(held) + " bytes of data, and " +
                std::string(Traits(field.type).name) + IndexText(field.shape) + " takes " +
                std::to_string(field.bytes()) + ". Correct the type or the shape");
  }
  VariableFile file{.format = "raw file", .is_one_array = true};
  file.Add(VariableAt(field, path, offset, is_big_endian ? SizeOf(ComponentType(field.type)) : 1));
  return file;
}

}  // namespace stagescope
