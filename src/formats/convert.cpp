#include "formats/convert.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "formats/array_files.hpp"

namespace stagescope {
namespace {

std::vector<ElementType> TypesThatHold(ElementType type) {
  using enum ElementType;
  if (IsFloating(type) && SizeOf(type) <= 2) return {type, kFloat32};
  if (type == kBool) return {type, kUint8};
  if (IsFloating(type) || SizeOf(type) == 8) return {type};
  return SizeOf(type) < 4 ? std::vector{type, kInt32} : std::vector{type, kInt64};
}

template <class... Numbers>
std::string Packed(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

// Always zip64 and never compressed, so that one pass writes any size. minizip takes twice as long,
// and libzip loads OpenSSL.
void WriteNpz(const File& file, const std::vector<Export>& arrays) {
  constexpr uint16_t kZip64Version = 45;
  constexpr uint16_t kZip64Extra = 1;
  constexpr uint16_t kStored = 0;
  constexpr uint16_t kUtf8Names = 1U << 11U;
  constexpr uint32_t kFirstOf1980 = 0x210000;
  std::string directory;
  uint64_t end = 0;
  for (const Export& array : arrays) {
    const std::string name = Storable(array.name) + ".npy";
    const std::string header = NpyHeader(array.field.type, array.field.shape, array.field.order);
    const uint64_t start = end;
    const uint64_t size = header.size() + array.field.bytes();
    if (name.size() > UINT16_MAX)
      throw Error("the name " + Quoted(name.substr(0, 200)) + " is too long for an npz file");
    end += 30 + name.size() + 20;
    uLong crc = 0;
    const auto append = [&](std::span<const std::byte> bytes) {
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
      file.WriteAt(std::exchange(end, end + bytes.size()), bytes);
    };
    append(std::as_bytes(std::span(header)));
    array.stream(append);
    const std::string common =
        Packed(kZip64Version, kUtf8Names, kStored, kFirstOf1980, static_cast<uint32_t>(crc),
               UINT32_MAX, UINT32_MAX, static_cast<uint16_t>(name.size()));
    const std::string local = "PK\3\4" + common + Packed(uint16_t{20}) + name +
                              Packed(kZip64Extra, uint16_t{16}, size, size);
    file.WriteAt(start, std::as_bytes(std::span(local)));
    directory += "PK\1\2" + Packed(kZip64Version) + common + Packed(uint16_t{28}) +
                 std::string(10, '\0') + Packed(UINT32_MAX) + name +
                 Packed(kZip64Extra, uint16_t{24}, size, size, start);
  }
  const uint64_t size = directory.size();
  directory += "PK\6\6" + Packed(uint64_t{44}, kZip64Version, kZip64Version, uint64_t{0},
                                 arrays.size(), arrays.size(), size, end);
  directory += "PK\6\7" + Packed(uint32_t{0}, end + size, uint32_t{1});
  directory += "PK\5\6" + Packed(uint32_t{0}, UINT32_MAX, UINT32_MAX, UINT32_MAX, uint16_t{0});
  file.WriteAt(end, std::as_bytes(std::span(directory)));
}

void WriteSafetensors(const File& file, const std::vector<Export>& arrays) {
  nlohmann::json entries = nlohmann::json::object();
  uint64_t end = 0;
  for (const auto& [name, field, stream] : arrays) {
    const uint64_t start = std::exchange(end, end + field.bytes());
    entries[Storable(name)] = {{"dtype", SafetensorsName(field.type)},
                               {"shape", field.shape},
                               {"data_offsets", {start, end}}};
  }
  std::string text = entries.dump();
  text.append((0 - text.size()) % 8, ' ');
  file.Append(Packed(uint64_t{text.size()}) + text);
  for (const Export& array : arrays) {
    array.stream([&](std::span<const std::byte> bytes) {
      file.Append({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    });
  }
}

bool Has(FileFormat format, ElementType type) {
  if (format == FileFormat::kNpz) return type != ElementType::kBfloat16 && !IsFloat8(type);
  if (format == FileFormat::kSafetensors) return !SafetensorsName(type).empty();
  return type != ElementType::kBool && !IsComplex(type) && (!IsFloating(type) || SizeOf(type) >= 4);
}

}  // namespace

Export ExportOf(const Trace& trace, CaptureId capture, Order order,
                const std::function<bool(ElementType)>& has, Notes& notes) {
  FieldInfo field = trace.FieldOf(capture);
  const ElementType own = field.type;
  const std::vector<ElementType> candidates = TypesThatHold(own);
  const auto type = std::ranges::find_if(candidates, has);
  if (type == candidates.end()) {
    throw Error("field " + Quoted(field.name) + " is " + std::string(Traits(own).name) +
                ", which this format lacks. Write npz, or leave it out with --field " +
                ShellWord("!" + Escaped(field.name, "*?,")));
  }
  if (!trace.captures()[capture].has_values) (void)ArrayView::Of(trace, capture);  // Says why not.
  field.type = *type;
  field.order = order;
  if (field.fill) field.fill = field.fill->As(field.type);
  const std::string note =
      std::string(Traits(own).name) + " is written as " + std::string(Traits(field.type).name);
  if (own != field.type && std::ranges::count(notes, note) == 0) notes.push_back(note);
  const auto stream = [&trace, capture, order, own, wider = field.type](const auto& take) {
    Buffer buffer;
    ArrayView::Of(trace, capture).Stream(order, [&](std::span<const std::byte> bytes) {
      if (own != wider) {
        const size_t cells = bytes.size() / SizeOf(own);
        std::byte* out = buffer.Reserve(cells * SizeOf(wider));
        for (size_t i = 0; i < cells; ++i) {
          const Value cell = Value::Load(own, &bytes[i * SizeOf(own)]).As(wider).value_or(Value{});
          std::memcpy(out + (i * SizeOf(wider)), cell.bytes.data(), SizeOf(wider));
        }
        bytes = {out, cells * SizeOf(wider)};
      }
      take(bytes);
    });
  };
  return {field.name, field, stream};
}

Notes WriteArrayFile(const Trace& trace, std::span<const CaptureId> captures, FileFormat format,
                     const std::string& path) {
  Notes notes;
  std::vector<Export> arrays;
  std::set<std::string> names;
  for (const CaptureId id : captures) {
    const Order order = format == FileFormat::kNpz ? trace.FieldOf(id).order : Order::kRowMajor;
    Export& array = arrays.emplace_back(
        ExportOf(trace, id, order, [&](ElementType type) { return Has(format, type); }, notes));
    if (trace.structure == Structure::kStages || trace.calls().size() > 1)
      array.name = CaptureKey(trace, id);
    if (!names.insert(Storable(array.name)).second) {
      throw Error("two fields would be named " + Quoted(array.name) +
                  ". Convert to a trace, or leave them out with --field");
    }
  }
  if (format == FileFormat::kNetcdf) LoadHdfModule(path).write_netcdf(path, arrays);
  if (format == FileFormat::kNpz) WriteNpz(File::OpenForWriting(path), arrays);
  if (format == FileFormat::kSafetensors) WriteSafetensors(File::OpenForWriting(path), arrays);
  const auto is_declared = [&](const Export& array) {
    return !array.field.halo.empty() || !array.field.placement.empty() ||
           (array.field.fill && format != FileFormat::kNetcdf);
  };
  if (std::ranges::any_of(arrays, is_declared)) {
    notes.emplace_back(
        "this format does not keep all halos, fill values and placements; a trace does");
  }
  return notes;
}

}  // namespace stagescope
