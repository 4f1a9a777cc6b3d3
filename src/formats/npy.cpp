#include <filesystem>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "formats/array_files.hpp"
#include "trace/file_region.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostNpyHeaderBytes = size_t{1} << 20U;
constexpr size_t kUsualHeaderBytes = 4096;

std::string_view NpyCode(ElementType type) {
  static constexpr std::array kCodes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4",
                                        "u8", "f2", "",   "f4", "f8", "c8", "c16"};
  return EntryFor(kCodes, type);
}

struct Header {
  std::string descr;  // Empty for a structured type.
  Shape shape;
  Order order = Order::kRowMajor;
  uint64_t size = 0;
};

// What follows the key in a Python dict. A structured type may hold such words, so the last counts.
std::string_view After(std::string_view dict, std::string_view key, bool last) {
  for (const char quote : {'\'', '"'}) {
    const std::string quoted = quote + std::string(key) + quote;
    const size_t at = last ? dict.rfind(quoted) : dict.find(quoted);
    const size_t colon = dict.find(':', at);
    if (colon != std::string_view::npos) return Trimmed(dict.substr(colon + 1));
  }
  return {};
}

Header ReadHeader(const NpySource& source) {
  const auto invalid = [&](std::string_view cause) { return NotValid(source.path, "npy", cause); };
  std::string bytes = source.first_bytes(kUsualHeaderBytes);
  const auto version = NumberAt<uint8_t>(bytes, 6);
  if (bytes.size() < 12) throw invalid("it ends inside its header");
  if (version < 1 || version > 3) {
    throw Error(Quoted(source.path) + " is of npy version " + std::to_string(version) +
                "; 1 to 3 are read");
  }
  const size_t start = version == 1 ? 10 : 12;
  Header header{.size = start + (version == 1 ? NumberAt<uint16_t>(bytes, 8)
                                              : uint64_t{NumberAt<uint32_t>(bytes, 8)})};
  if (header.size > kMostNpyHeaderBytes) throw invalid("its header is over the limit of 1 MiB");
  if (header.size > bytes.size()) bytes = source.first_bytes(header.size);
  if (header.size > bytes.size()) throw invalid("it ends inside its header");
  const std::string_view dict = std::string_view(bytes).substr(start, header.size - start);
  const std::string_view descr = After(dict, "descr", false);
  const std::string_view order = After(dict, "fortran_order", true);
  const std::string_view shape = After(dict, "shape", true);
  if (descr.empty() || !(order.starts_with("True") || order.starts_with("False")) ||
      !shape.starts_with('(') || shape.find(')') == std::string_view::npos) {
    throw invalid("its header lacks the type, the order or the shape");
  }
  if (descr[0] != '[') header.descr = descr.substr(1, descr.find(descr[0], 1) - 1);
  if (order.starts_with("True")) header.order = Order::kColumnMajor;
  for (std::string_view word : SplitUnescaped(shape.substr(1, shape.find(')') - 1), ',')) {
    word = Trimmed(word);
    if (word.ends_with('L')) word.remove_suffix(1);  // From Python 2.
    if (word.empty()) continue;
    const auto extent = ParseNumber<int64_t>(word);
    if (!extent || *extent < 0) throw invalid("its shape is not a list of extents");
    header.shape.push_back(*extent);
  }
  return header;
}

void AddStrings(const std::string& name, const NpySource& source, const Header& header,
                size_t length, VariableFile& file) {
  const size_t unit = header.descr[1] == 'U' ? 4 : 1;
  // Strings of no length take no room in the file, but each becomes a line in memory.
  const size_t cell_bytes = length == 0 ? sizeof(std::string) : length * unit;
  const auto bytes =
      length < kMostTextBytes ? CheckedByteCount(header.shape, cell_bytes) : std::nullopt;
  if (!bytes || *bytes > kMostTextBytes) {
    file.skipped.push_back({name, kTooMuchText});
    return;
  }
  if (length > 0 && *bytes > source.size - header.size)
    throw NotValid(source.path, "npy", "it is cut short");
  const auto [holder, start] = source.locate();
  const std::string cells = BytesAt(*holder, start + header.size, *bytes);
  std::vector<std::string> lines(CellCount(header.shape));
  const Shape strides = DenseStrides(header.shape, header.order);
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto cell =
        static_cast<size_t>(Offset(Unravel(i, header.shape, Order::kRowMajor), strides));
    for (size_t at = cell * length; at < (cell + 1) * length; ++at) {
      if (unit == 1) lines[i] += NumberAt<char>(cells, at);
      const auto code = NumberAt<uint32_t>(cells, at * unit);
      if (unit == 4) AppendUtf8(header.descr[0] == '>' ? __builtin_bswap32(code) : code, lines[i]);
    }
  }
  file.AddText(name, lines);
}

}  // namespace

void AddNpy(const std::string& name, const NpySource& source, VariableFile& file) {
  const Header header = ReadHeader(source);
  if (header.size > source.size) throw NotValid(source.path, "npy", "it ends inside its header");
  const std::string code = header.descr.empty() ? "" : header.descr.substr(1);
  if (const auto length = ParseNumber<size_t>(code.empty() ? "" : code.substr(1));
      length && (code[0] == 'U' || code[0] == 'S')) {
    AddStrings(name, source, header, *length, file);
    return;
  }
  const auto type = TypeNamed(code, NpyCode);
  if (!type) {
    std::string reason = header.descr.empty()
                             ? "its type is structured"
                             : "its type " + Quoted(header.descr.substr(0, 40)) + " is not read";
    if (code.starts_with('O')) reason = "it holds pickled objects, which are never loaded";
    file.skipped.push_back({name, reason});
    return;
  }
  const FieldInfo field{.name = name, .type = *type, .shape = header.shape, .order = header.order};
  if (const auto fault = field.Fault())
    throw Error(Quoted(source.path) + " cannot be read: " + *fault);
  if (field.bytes() > source.size - header.size) {
    throw NotValid(source.path, "npy",
                   "it is cut short: its shape " + IndexText(field.shape) + " needs " +
                       std::to_string(field.bytes()) + " bytes, and it has " +
                       std::to_string(source.size - header.size));
  }
  if (field.bytes() < source.size - header.size) {
    file.skipped.push_back({name + " (its end)",
                            "more follows its first array, as after repeated calls of numpy.save"});
  }
  const size_t swapped = header.descr[0] == '>' ? SizeOf(ComponentType(field.type)) : 1;
  const auto open = [locate = source.locate, skip = header.size, bytes = field.bytes(), swapped] {
    auto [holder, start] = locate();
    return FileRegion(std::move(holder), start + skip, bytes, swapped);
  };
  file.Add({.field = field, .open = open, .check_sum = source.check_sum});
}

VariableFile ReadNpy(const std::string& path) {
  const File opened = File::OpenForReading(path);
  VariableFile file{.format = "npy file", .is_one_array = true};
  const auto locate = [path] {
    return std::pair(std::make_shared<const File>(File::OpenForReading(path)), uint64_t{0});
  };
  AddNpy(std::filesystem::path(path).stem(),
         {path, opened.Size(), [&](size_t most) { return BytesAt(opened, 0, most); }, locate},
         file);
  return file;
}

std::string NpyHeader(ElementType type, const Shape& shape, Order order) {
  constexpr size_t kAlignment = 64;
  std::string dict = "{'descr': '<" + std::string(NpyCode(type)) +
                     "', 'fortran_order': " + (order == Order::kColumnMajor ? "True" : "False") +
                     ", 'shape': (";
  for (const int64_t extent : shape) dict += std::to_string(extent) + ",";
  dict += "), }";
  dict.append((0 - (dict.size() + 11)) % kAlignment, ' ') += '\n';
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(dict.size() & 0xFFU) +
         static_cast<char>(dict.size() >> 8U) + dict;
}

}  // namespace stagescope
