// The fields of one HDF5 dataset.
#include <algorithm>
#include <cstring>
#include <map>

#include "base/text.hpp"
#include "hdf/chunk_decoder.hpp"
#include "hdf/hdf5.hpp"
#include "hdf/members.hpp"
#include "hdf/pieces.hpp"
#include "trace/file_region.hpp"

namespace stagescope::hdf {
namespace {

// Asking for a filter loads its plug-in.
std::string MissingFilter(hid_t creation) {
  constexpr int kLzf = 32000;
  static const std::map<int, const char*> known = {
      {4, "szip"},      {305, "LZO"},   {307, "bzip2"},        {kLzf, "LZF"},
      {32001, "Blosc"}, {32004, "LZ4"}, {32008, "bitshuffle"}, {32013, "ZFP"},
      {32015, "zstd"},  {32017, "SZ"},  {32024, "SZ3"},        {32026, "Blosc2"}};
  for (unsigned i = 0; std::cmp_less(i, H5Pget_nfilters(creation)); ++i) {
    std::array<char, 60> name{};
    const H5Z_filter_t filter = H5Pget_filter2(creation, i, nullptr, nullptr, nullptr,
                                               name.size() - 1, name.data(), nullptr);
    if (H5Zfilter_avail(filter) > 0) continue;
    return "it needs the filter " +
           Printable(known.contains(filter) ? known.at(filter) : name.data()) + " (" +
           std::to_string(filter) + "). Set HDF5_PLUGIN_PATH to a directory that has its plug-in" +
           (filter == kLzf ? ", as from Debian's hdf5-plugin-lzf"
                           : "; the Python package hdf5plugin has many");
  }
  return "";
}

Shape ChunkOf(hid_t creation, size_t axes) {
  std::vector<hsize_t> chunk(axes, 1);
  if (H5Pget_layout(creation) == H5D_CHUNKED)
    H5Pget_chunk(creation, static_cast<int>(axes), chunk.data());
  return {chunk.begin(), chunk.end()};
}

// What has no fixed length is read whole. The library allocates each item.
void AddVarying(const LazyDataset& dataset, hid_t opened, const Member& member, hid_t type,
                const FieldInfo& field, VariableFile& file) {
  const size_t size = member.kind == Member::Kind::kRagged
                          ? sizeof(hvl_t)
                          : std::max(member.text_bytes, sizeof(char*));
  const auto bytes = CheckedByteCount(field.shape, size);
  if (!bytes || *bytes > kMostTextBytes) {
    file.skipped.push_back({field.name, kTooMuchText});
    return;
  }
  std::string cells(*bytes, '\0');
  if (*bytes > 0 && H5Dread(opened, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, cells.data()) < 0)
    Refuse(dataset.path());
  if (member.kind == Member::Kind::kText) {
    std::vector<std::string> lines(field.cells());
    for (size_t i = 0; i < lines.size(); ++i) {
      if (member.text_bytes > 0) {
        lines[i] = cells.substr(i * member.text_bytes, member.text_bytes);
      } else if (char* text = NumberAt<char*>(cells, i * size)) {
        lines[i] = text;
        H5free_memory(text);
      }
    }
    file.AddText(field.name, lines);
    return;
  }
  std::vector<int64_t> lengths(field.cells());
  std::vector<std::byte> items;
  for (size_t i = 0; i < lengths.size(); ++i) {
    hvl_t list{};
    std::memcpy(&list, &cells[i * size], size);
    lengths[i] = static_cast<int64_t>(list.len);
    const auto* first = static_cast<const std::byte*>(list.p);
    items.insert(items.end(), first, first + (list.len * SizeOf(field.type)));
    H5free_memory(list.p);
  }
  const auto count = static_cast<int64_t>(items.size() / SizeOf(field.type));
  file.AddHeld({.name = field.name, .type = field.type, .shape = {count}}, std::move(items));
  file.AddHeld({.name = field.name + ".lengths", .type = ElementType::kInt64, .shape = field.shape},
               std::move(lengths));
}

Variable InChunks(FieldInfo field, const Shape& shape, const Shape& chunk, size_t cell_bytes,
                  BoxFiller fill) {
  if (field.Fault()) return {std::move(field)};
  return {std::move(field),
          [reader = ReaderOfChunks(shape, chunk, cell_bytes, std::move(fill))] { return reader; }};
}

Variable Swapped(Variable variable, size_t word) {
  if (word == 1) return variable;
  variable.open = [word, open = std::move(variable.open)] {
    return ReaderOf([word, inner = open()](uint64_t offset, size_t size, Buffer& scratch) {
      inner->Read(offset, size, scratch);
      SwapBytes({scratch.Reserve(size), size}, word);
      return scratch.Reserve(size);
    });
  };
  return variable;
}

}  // namespace

void AddDataset(const std::string& path, const std::string& location, hid_t opened,
                const std::string& name, VariableFile& file) {
  auto type = std::make_shared<const Id>(H5Dget_type(opened), path);
  const Id creation(H5Dget_create_plist(opened), path);
  const Shape shape = ShapeOf(Id(H5Dget_space(opened), path));
  // The library gives fill values, and no error, for other files that it does not find.
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0) {
    file.skipped.push_back(
        {name, "it is a virtual or external dataset, whose data lies in other files"});
    return;
  }
  const auto dataset = std::make_shared<const LazyDataset>(path, location, shape, creation);
  const Shape chunk = ChunkOf(creation, shape.size());
  if (const auto plain = PlainTypeOf(*type, path)) {
    FieldInfo field{.name = name, .type = plain->type, .shape = shape};
    const haddr_t offset = H5Dget_offset(opened);
    if (!field.Fault() && offset != HADDR_UNDEF && H5Dget_storage_size(opened) == field.bytes()) {
      file.Add(VariableAt(std::move(field), path, offset, plain->swapped));
      return;
    }
    if (auto decoder = ChunkDecoder::For(creation, chunk, SizeOf(plain->type))) {
      const auto fill = [dataset, type, decoder = std::move(*decoder)](
                            const Box& box, const Box& around, std::byte* out) {
        decoder.Fill(*dataset, *type, box, around, out);
      };
      file.Add(Swapped(InChunks(std::move(field), shape, chunk, SizeOf(plain->type), fill),
                       plain->swapped));
      return;
    }
  }
  if (const std::string reason = MissingFilter(creation); !reason.empty()) {
    file.skipped.push_back({name, reason});
    return;
  }
  for (Member& member : MembersOf(*type, path)) {
    FieldInfo field{.name = name + member.suffix, .type = member.type, .shape = shape};
    field.shape.insert(field.shape.end(), member.shape.begin(), member.shape.end());
    if (!member.in_memory) {
      file.skipped.push_back({field.name, member.reason});
    } else if (member.kind != Member::Kind::kNumbers) {
      AddVarying(*dataset, opened, member, *member.in_memory, field, file);
    } else {
      type = std::make_shared<const Id>(std::move(*member.in_memory));
      const auto fill = [dataset, type](const Box& box, const Box& around, std::byte* out) {
        const std::scoped_lock lock(LibraryMutex());
        dataset->Read(*type, box, around, out);
      };
      file.Add(InChunks(std::move(field), shape, chunk, H5Tget_size(*type), fill));
    }
  }
}

}  // namespace stagescope::hdf
