#include <cstring>
#include <filesystem>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"
#include "formats/npy_header.hpp"
#include "trace/file_region.hpp"
#include "trace/view.hpp"

namespace stagescope {
namespace {

std::string_view NpyCode(ElementType type) {
  static constexpr std::array kCodes = {"b1", "i1", "i2", "i4", "i8", "u1",  "u2", "u4", "u8",
                                        "f2", "",   "f4", "f8", "c8", "c16", "",   ""};
  return EntryFor(kCodes, type);
}

// The `wanted` bytes at `start` of each record.
std::shared_ptr<const ArrayReader> PartOfRecords(std::shared_ptr<const ArrayReader> records,
                                                 uint64_t record_bytes, uint64_t start,
                                                 uint64_t wanted, size_t swapped) {
  return ReaderOf([=, records = std::move(records)](uint64_t offset, size_t size, Buffer& scratch) {
    constexpr uint64_t kStepBytes = uint64_t{1} << 20U;
    const auto stored = [&](uint64_t at) {
      return (at / wanted * record_bytes) + start + (at % wanted);
    };
    std::byte* out = scratch.Reserve(size);
    Buffer part;
    for (uint64_t at = offset; at < offset + size;) {
      const uint64_t end =
          std::min(offset + size, at + (std::max<uint64_t>(kStepBytes / record_bytes, 1) * wanted));
      const uint64_t first = stored(at);
      const std::byte* in = records->Read(first, stored(end - 1) + 1 - first, part);
      for (uint64_t length = 0; at < end; at += length) {
        length = std::min(end - at, wanted - (at % wanted));
        std::memcpy(out + (at - offset), in + (stored(at) - first), length);
      }
    }
    SwapBytes({out, size}, swapped);
    return out;
  });
}

void AddStrings(const Variable& stored, std::string_view descr, uint64_t cell_bytes,
                VariableFile& file) {
  const FieldInfo& field = stored.field;
  const size_t unit = descr[1] == 'U' ? 4 : 1;
  // Strings of no length take no room in the file, but each becomes a line in memory.
  const auto bytes =
      CheckedByteCount(field.shape, cell_bytes == 0 ? sizeof(std::string) : cell_bytes);
  if (!bytes || *bytes > kMostTextBytes) {
    file.skipped.push_back({field.name, kTooMuchText});
    return;
  }
  Buffer scratch;
  const size_t size = field.cells() * cell_bytes;
  const std::string_view cells(reinterpret_cast<const char*>(stored.open()->Read(0, size, scratch)),
                               size);
  std::vector<std::string> lines(field.cells());
  const Shape strides = DenseStrides(field.shape, field.order, static_cast<int64_t>(cell_bytes));
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto start =
        static_cast<size_t>(Offset(Unravel(i, field.shape, Order::kRowMajor), strides));
    for (size_t at = start; at < start + cell_bytes; at += unit) {
      if (unit == 1) lines[i] += cells[at];
      const auto code = NumberAt<uint32_t>(cells, at);
      if (unit == 4) AppendUtf8(descr[0] == '>' ? __builtin_bswap32(code) : code, lines[i]);
    }
  }
  file.AddText(field.name, lines);
}

// ml_dtypes leaves only the size of its types in a file, but for one.
std::optional<ElementType> NpyType(std::string_view code, const ReadAs& as) {
  if (as.untyped && code == "V" + std::to_string(SizeOf(*as.untyped))) return as.untyped;
  return code == "f1" ? ElementType::kFloat8E5m2 : TypeNamed(code, NpyCode);
}

std::string WhyNotRead(std::string_view descr) {
  const std::string_view code = descr.substr(std::min<size_t>(descr.size(), 1));
  const std::string start = "its type " + Quoted(descr.substr(0, 40));
  if (code == "V1" || code == "V2") {
    return start +
           " is only a size, as numpy saves the types of ml_dtypes. Name the type after the path, "
           "as in FILE:" +
           (code == "V2" ? "bfloat16" : "float8_e4m3fn");
  }
  if (code.starts_with('O')) return "it holds pickled objects, which are never loaded";
  if (code.starts_with('M') || code.starts_with('m'))
    return start + " is a date or a time. Save it as int64";
  return start + (code == "f16" || code == "c32" ? " is a long double. Save it as float64"
                                                 : " is not read");
}

void AddMember(const std::string& name, const NpySource& source, const NpyLayout& layout,
               const NpyMember& member, VariableFile& file) {
  const std::string_view descr = member.descr;
  const auto value_bytes = NpyValueBytes(descr);
  const bool is_text = value_bytes && (descr[1] == 'U' || descr[1] == 'S');
  const auto type = value_bytes ? NpyType(descr.substr(1), source.as) : std::nullopt;
  if ((!type && !is_text) || (!member.shape.empty() && layout.order != Order::kRowMajor)) {
    file.skipped.push_back({name, type || is_text
                                      ? "it is an array in each cell of a column-major one"
                                      : WhyNotRead(descr)});
    return;
  }
  FieldInfo field{.name = name,
                  .type = type.value_or(ElementType::kUint8),
                  .shape = layout.shape,
                  .order = layout.order};
  field.shape.insert(field.shape.end(), member.shape.begin(), member.shape.end());
  if (const auto fault = field.Fault())
    throw Error(Quoted(source.path) + " cannot be read: " + *fault);
  const size_t swapped = descr[0] == '>' ? SizeOf(ComponentType(field.type)) : 1;
  const auto open = [locate = source.locate, skip = layout.header_bytes,
                     cell_bytes = layout.cell_bytes, cells = CellCount(layout.shape),
                     offset = member.offset, wanted = CellCount(member.shape) * *value_bytes,
                     swapped] {
    auto [holder, start] = locate();
    auto whole = FileRegion(std::move(holder), start + skip, cells * cell_bytes,
                            wanted == cell_bytes ? swapped : 1);
    return wanted == cell_bytes
               ? whole
               : PartOfRecords(std::move(whole), cell_bytes, offset, wanted, swapped);
  };
  Variable variable{.field = std::move(field), .open = open, .check_sum = source.check_sum};
  is_text ? AddStrings(variable, descr, *value_bytes, file) : file.Add(std::move(variable));
}

}  // namespace

void AddNpy(const std::string& name, const NpySource& source, VariableFile& file) {
  const NpyLayout layout = ReadNpyLayout(source);
  if (layout.header_bytes > source.size)
    throw NotValid(source.path, "npy", "it ends inside its header");
  if (layout.members.empty()) {
    file.skipped.push_back(
        {name, "its structured type holds pickles, titles or arrays of structures"});
    return;
  }
  if (layout.cell_bytes > 0) {
    const auto bytes = CheckedByteCount(layout.shape, layout.cell_bytes);
    const uint64_t room = source.size - layout.header_bytes;
    if (!bytes) throw Error(Quoted(source.path) + " cannot be read: it is over the limit of 1 TiB");
    if (*bytes > room) {
      throw NotValid(source.path, "npy",
                     "it is cut short: its shape " + IndexText(layout.shape) + " needs " +
                         std::to_string(*bytes) + " bytes, and it has " + std::to_string(room));
    }
    if (*bytes < room) {
      file.skipped.push_back(
          {name + " (its end)",
           "more follows its first array, as after repeated calls of numpy.save"});
    }
  }
  for (const NpyMember& member : layout.members)
    AddMember(name + member.suffix, source, layout, member, file);
}

VariableFile ReadNpy(const std::string& path, const ReadAs& as) {
  const File opened = File::OpenForReading(path);
  VariableFile file{.format = "npy file"};
  const auto locate = [path] {
    return std::pair(std::make_shared<const File>(File::OpenForReading(path)), uint64_t{0});
  };
  const std::string stem = std::filesystem::path(path).stem();
  AddNpy(stem,
         {path, opened.Size(), [&](size_t most) { return BytesAt(opened, 0, most); }, locate,
          nullptr, as},
         file);
  // The members of a structured array have names of their own, which hold in another file too.
  const std::string prefix = stem + ".";
  file.is_one_array = file.variables.empty() || !file.variables[0].field.name.starts_with(prefix);
  for (Variable& variable : file.variables)
    variable.field.name.erase(0, file.is_one_array ? 0 : prefix.size());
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
