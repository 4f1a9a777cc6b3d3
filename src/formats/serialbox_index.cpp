#include "formats/serialbox_index.hpp"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace stagescope {
namespace {

using Json = nlohmann::json;

constexpr int kArrayFlag = 16;
constexpr int kDeepestJson = 32;

// A fault in an index, before the name of the file is put in front of it.
class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

Json Parse(const std::string& path) {
  const std::string text = File::OpenForReading(path).ReadAll();
  if (text.empty()) throw Malformed("it is empty, as Serialbox leaves it when it is killed");
  // Checked here because the parser's own callback makes it quadratic.
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    if (depth > kDeepestJson) throw Malformed("it is nested over 32 deep");
  }
  return Json::parse(text);
}

template <class Read>
void ReadJson(const std::string& path, Read read) {
  const auto refuse = [&](std::string_view cause) {
    return DamageError(Quoted(path) + " is not a valid Serialbox index: " + Printable(cause) +
                       ". Restore it from a copy, or write the archive again");
  };
  try {
    read(Parse(path));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw refuse(message.substr(message.find(' ') + 1, 300));
  } catch (const Malformed& error) {
    throw refuse(error.what());
  }
}

// Serialbox writes an empty map or list as null.
const Json& Member(const Json& object, const std::string& key) {
  static const Json nothing;
  return object.is_null() ? nothing : object.at(key);
}

uint64_t Count(const Json& number) {
  if (!number.is_number_unsigned() || number.get<uint64_t>() > uint64_t{1} << 62U) {
    throw Malformed(number.dump().substr(0, 40) + " is not an offset or a record number");
  }
  return number.get<uint64_t>();
}

// Serialbox writes NaN and infinity as null.
template <class Variant>
Variant Scalar(const Json& value, bool real) {
  if (value.is_null()) return std::numeric_limits<double>::quiet_NaN();
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_string()) return value.get<std::string>();
  if (real || value.is_number_float()) return value.get<double>();
  return value.get<int64_t>();
}

std::vector<MetaItem> TypedMeta(const Json& map) {
  std::vector<MetaItem> items;
  for (const auto& [key, entry] : map.items()) {
    const int type = entry.at("type_id").get<int>();
    const bool real = type % kArrayFlag == 4 || type % kArrayFlag == 5;
    const Json& value = entry.at("value");
    if (type < kArrayFlag) {
      items.push_back({key, Scalar<MetaValue>(value, real)});
      continue;
    }
    std::vector<MetaScalar> list;
    for (const Json& item : value) list.push_back(Scalar<MetaScalar>(item, real));
    items.push_back({key, std::move(list)});
  }
  return items;
}

std::vector<MetaItem> BareMeta(const Json& map, bool keep_reserved) {
  std::vector<MetaItem> items;
  for (const auto& [key, value] : map.items()) {
    if (keep_reserved || !key.starts_with("__")) {
      items.push_back({key, Scalar<MetaValue>(value, false)});
    }
  }
  return items;
}

Halo HaloFromMeta(const Shape& shape, const std::vector<MetaItem>& meta) {
  // FortranTestGenerator keeps array bounds under the same keys.
  if (std::ranges::any_of(meta,
                          [](const MetaItem& item) { return item.key.starts_with("ftg:"); })) {
    return {};
  }
  Halo halo(shape.size());
  for (size_t axis = 0; axis < std::min<size_t>(shape.size(), 4); ++axis) {
    const auto width = [&](const char* end) -> int64_t {
      const MetaValue* value = FindMeta(meta, std::string("__") + "ijkl"[axis] + end + "halosize");
      const auto* number = value == nullptr ? nullptr : std::get_if<int64_t>(value);
      return number == nullptr ? 0 : *number;
    };
    const auto [lower, upper] = halo[axis] = {width("minus"), width("plus")};
    // Widths that leave no interior would hide the whole field from the comparison.
    if (lower < 0 || upper < 0 || lower >= shape[axis] || upper >= shape[axis] - lower) return {};
  }
  return halo == Halo(shape.size()) ? Halo{} : halo;
}

void AddField(SerialboxIndex& index, const std::string& name, ElementType type, Shape shape,
              const std::vector<MetaItem>& meta) {
  // An extent of 0 or less means that the axis is not used.
  for (int64_t& extent : shape) extent = std::max<int64_t>(extent, 1);
  FieldInfo field{
      .name = name, .type = type, .shape = std::move(shape), .order = Order::kColumnMajor};
  field.halo = HaloFromMeta(field.shape, meta);
  auto fault = field.Fault();
  if (name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    fault = "its name is not that of a file";
  }
  if (fault) throw Malformed("field '" + name.substr(0, 200) + "': " + *fault);
  index.fields[name] = std::move(field);
}

void AddRecord(const SerialboxIndex& index, Savepoint& savepoint, const std::string& field,
               const Json& offset) {
  if (!index.fields.contains(field)) throw Malformed("field '" + field + "' is not registered");
  savepoint.records.push_back({field, Count(offset)});
}

Json ReadRecordTable(const std::string& path) {
  Json table;
  ReadJson(path, [&](Json archive) {
    const auto back_end = archive.at("archive_name").get<std::string>();
    if (back_end != "Binary") {
      throw Error(
          Quoted(path) + " belongs to Serialbox's " + Printable(back_end) +
          " back end, and only its Binary archives can be read. Write the archive as Binary");
    }
    if (archive.at("archive_version") != 0) {
      throw Error(Quoted(path) + " is of a newer archive version than this Stagescope reads");
    }
    table = std::move(archive["fields_table"]);
  });
  return table;
}

void ReadCurrent(const Json& root, const std::string& table_path, SerialboxIndex& index) {
  const int version = root.at("serialbox_version").get<int>();
  index.version = std::to_string(version / 100) + "." + std::to_string(version / 10 % 10) + "." +
                  std::to_string(version % 10);
  const Json table = ReadRecordTable(table_path);
  index.meta = TypedMeta(root.at("global_meta_info"));
  for (const auto& [name, field] : root.at("field_map").items()) {
    constexpr std::array kTypes = {ElementType::kBool, ElementType::kInt32, ElementType::kInt64,
                                   ElementType::kFloat32, ElementType::kFloat64};
    const uint64_t type = Count(field.at("type_id")) - 1;
    if (type >= kTypes.size()) throw Malformed("field '" + name + "' has an unknown type");
    AddField(index, name, kTypes[type], field.at("dims").get<Shape>(),
             TypedMeta(field.at("meta_info")));
  }
  const Json& savepoints = Member(root.at("savepoint_vector"), "savepoints");
  const Json& contents = Member(root.at("savepoint_vector"), "fields_per_savepoint");
  if (savepoints.size() != contents.size()) {
    throw Malformed("its two savepoint lists differ in length");
  }
  for (size_t i = 0; i < savepoints.size(); ++i) {
    Savepoint& savepoint = index.savepoints.emplace_back();
    savepoint.name = savepoints.at(i).at("name").get<std::string>();
    savepoint.meta = TypedMeta(savepoints.at(i).at("meta_info"));
    for (const auto& [field, record] : Member(contents.at(i), savepoint.name).items()) {
      if (!table.contains(field) || Count(record) >= table.at(field).size()) {
        throw Malformed("it cites a record of '" + field + "' that '" + table_path + "' lacks");
      }
      AddRecord(index, savepoint, field, table.at(field).at(Count(record)).at(0));
    }
  }
}

void ReadOld(const Json& root, SerialboxIndex& index) {
  index.version = "0.1";
  index.meta = BareMeta(root.at("GlobalMetainfo"), false);
  for (const Json& field : root.at("FieldsTable")) {
    const auto name = field.at("__name").get<std::string>();
    const auto element = field.at("__elementtype").get<std::string>();
    const bool narrow = field.at("__bytesperelement") == 4;
    ElementType type = narrow ? ElementType::kFloat32 : ElementType::kFloat64;
    if (element == "int") type = narrow ? ElementType::kInt32 : ElementType::kInt64;
    if (field.at("__bytesperelement") != SizeOf(type)) {
      throw Malformed("field '" + name + "' has an unknown type");
    }
    Shape shape;
    for (const char* key : {"__isize", "__jsize", "__ksize", "__lsize"}) {
      if (shape.size() < 3 || field.contains(key)) shape.push_back(field.at(key).get<int64_t>());
    }
    AddField(index, name, type, std::move(shape), BareMeta(field, true));
  }
  for (const Json& entry : root.at("OffsetTable")) {
    Savepoint& savepoint = index.savepoints.emplace_back();
    savepoint.name = entry.at("__name").get<std::string>();
    savepoint.meta = BareMeta(entry, false);
    for (const auto& [field, record] : entry.at("__offsets").items()) {
      AddRecord(index, savepoint, field, record.at(0));
    }
  }
}

}  // namespace

bool IsOldSerialboxIndex(const std::string& path) {
  std::string start(256, '\0');
  start.resize(File::OpenForReading(path).ReadAt(0, std::as_writable_bytes(std::span(start))));
  return start.find("\"GlobalMetainfo\"") != std::string::npos ||
         start.find("\"FieldsTable\"") != std::string::npos;
}

SerialboxIndex ReadSerialboxIndex(const std::string& directory, const std::string& prefix) {
  const auto path = [&](const std::string& kind) {
    return (std::filesystem::path(directory) / (kind + prefix + ".json")).native();
  };
  SerialboxIndex index;
  if (std::filesystem::exists(path("MetaData-"))) {
    ReadJson(path("MetaData-"),
             [&](const Json& root) { ReadCurrent(root, path("ArchiveMetaData-"), index); });
  } else {
    ReadJson(path(""), [&](const Json& root) { ReadOld(root, index); });
  }
  return index;
}

}  // namespace stagescope
