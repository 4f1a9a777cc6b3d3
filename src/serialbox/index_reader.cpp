// ReadIndex: the two JSON files of version 2, the one of version 0.1, and our journal.
#include <algorithm>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json_depth.hpp"
#include "base/json_integers.hpp"
#include "base/text.hpp"
#include "serialbox/index.hpp"

namespace stagescope::serialbox {
namespace {

using Json = nlohmann::json;

Json Parse(std::string_view text) {
  if (text.empty()) throw MalformedJson("it is empty, as Serialbox leaves it when it is killed");
  if (IsJsonTooDeep(text)) throw MalformedJson("it is nested over 32 deep");
  return Json::parse(text);
}

template <class Read>
void ReadText(const std::string& path, Read read) {
  const auto refuse = [&](std::string_view cause) {
    return DamageError(Quoted(path) + " is not a valid Serialbox index: " + Printable(cause) +
                       ". Restore it from a copy, or write the archive again");
  };
  try {
    read(File::OpenForReading(path).ReadAll());
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw refuse(message.substr(message.find(' ') + 1, 300));
  } catch (const MalformedJson& error) {
    throw refuse(error.what());
  }
}

// Serialbox writes an empty map or list as null.
const Json& Member(const Json& object, std::string_view key) {
  static const Json nothing;
  return object.is_null() ? nothing : object.at(key);
}

uint64_t Count(const Json& number) {
  if (!number.is_number_unsigned() || number.get<uint64_t>() > uint64_t{1} << 62U) {
    throw MalformedJson(number.dump().substr(0, 40) + " is not an offset or a record number");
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

MetaMap TypedMeta(const Json& map) {
  MetaMap items;
  for (const auto& [key, entry] : map.items()) {
    const int type = IntegerOf<int>(entry.at("type_id"));
    const bool real = type % kArray == kFloat32 || type % kArray == kFloat64;
    const Json& value = entry.at("value");
    if (type < kArray) {
      items[key] = {type, Scalar<MetaValue>(value, real)};
      continue;
    }
    std::vector<MetaScalar> list;
    for (const Json& item : value) list.push_back(Scalar<MetaScalar>(item, real));
    items[key] = {type, std::move(list)};
  }
  return items;
}

// Version 0.1 has no types, so they are guessed as Serialbox does.
MetaMap BareMeta(const Json& map, bool keep_reserved, int real_type) {
  MetaMap items;
  for (const auto& [key, value] : map.items()) {
    if (!keep_reserved && key.starts_with("__")) continue;
    auto scalar = Scalar<MetaValue>(value, false);
    const std::array<int, 4> types = {kBoolean, kInt32, real_type, kString};
    items[key] = {types.at(scalar.index()), std::move(scalar)};
  }
  return items;
}

void SetField(Index& index, const std::string& name, Field field) {
  if (const auto fault = FieldFault(name, field)) {
    throw MalformedJson("field '" + name.substr(0, 200) + "': " + *fault);
  }
  Field& known = index.fields[name];
  field.records = std::move(known.records);
  known = std::move(field);
}

void SetField(Index& index, const std::string& name, const Json& entry) {
  const auto type = ElementTypeOf(IntegerOf<int64_t>(entry.at("type_id")));
  if (!type) throw MalformedJson("field '" + name + "' has an unknown type");
  SetField(index, name,
           Field{*type, ExtentsOf(entry.at("dims")), TypedMeta(entry.at("meta_info"))});
}

Field& Registered(Index& index, const std::string& name) {
  const auto found = index.fields.find(name);
  if (found == index.fields.end()) throw MalformedJson("field '" + name + "' is not registered");
  return found->second;
}

Record RecordOf(const Json& pair) { return {Count(pair.at(0)), pair.at(1).get<std::string>()}; }

Savepoint SavepointOf(const Json& entry) {
  return {entry.at("name").get<std::string>(), TypedMeta(entry.at("meta_info")), {}};
}

void ReadRecordIndex(const std::string& path, const Json& root, Index& index) {
  index.back_end = root.at("archive_name").get<std::string>();
  if (root.at("archive_version") != 0 ||
      (index.back_end != "Binary" && index.back_end != "NetCDF")) {
    throw Error(Quoted(path) +
                " is of a back end or an archive version that this Stagescope does not read");
  }
  if (index.back_end == "NetCDF") return;
  index.hash_algorithm = root.value("hash_algorithm", index.hash_algorithm);
  if (!root.contains("fields_table")) return;
  for (const auto& [name, records] : root.at("fields_table").items()) {
    const auto field = index.fields.find(name);
    if (field == index.fields.end()) continue;
    for (const Json& pair : records) field->second.records.push_back(RecordOf(pair));
  }
}

// Our writer lists empty savepoints last, and notes the order in which fields were written.
void RestoreOrder(const Json& savepoints, Index& index) {
  std::vector<std::pair<uint64_t, size_t>> order;
  for (size_t i = 0; i < savepoints.size(); ++i) {
    const auto ours = savepoints[i].find(kWriterKey);
    if (ours == savepoints[i].end()) return;
    order.emplace_back(Count(ours->at("position")), i);
    auto& records = index.savepoints[i].records;
    const Json& written = ours->at("order");
    if (written.size() != records.size()) continue;
    std::map<std::string, uint64_t> places;
    for (size_t j = 0; j < records.size(); ++j) places[records[j].first] = Count(written.at(j));
    std::ranges::stable_sort(records, {}, [&](const auto& record) { return places[record.first]; });
  }
  std::ranges::sort(order);
  std::vector<Savepoint> listed = std::exchange(index.savepoints, {});
  for (const auto& [position, i] : order) index.savepoints.push_back(std::move(listed[i]));
}

void ReadCurrent(const Json& root, const std::string& record_index, Index& index) {
  index.version = IntegerOf<int>(root.at("serialbox_version"));
  index.meta = TypedMeta(root.at("global_meta_info"));
  for (const auto& [name, field] : root.at("field_map").items()) SetField(index, name, field);
  ReadText(record_index,
           [&](const std::string& text) { ReadRecordIndex(record_index, Parse(text), index); });
  const Json& savepoints = Member(root.at("savepoint_vector"), "savepoints");
  const Json& contents = Member(root.at("savepoint_vector"), "fields_per_savepoint");
  if (savepoints.size() != contents.size()) {
    throw MalformedJson("its two savepoint lists differ in length");
  }
  for (size_t i = 0; i < savepoints.size(); ++i) {
    Savepoint& savepoint = index.savepoints.emplace_back(SavepointOf(savepoints.at(i)));
    for (const auto& [field, record] : Member(contents.at(i), savepoint.name).items()) {
      if (Count(record) >= Registered(index, field).records.size() && index.back_end == "Binary") {
        throw MalformedJson("it cites a record of '" + field + "' that '" + record_index +
                            "' lacks");
      }
      savepoint.records.emplace_back(field, Count(record));
    }
  }
  RestoreOrder(savepoints, index);
}

void ReadOld(const Json& root, Index& index) {
  index.version = 10;
  int real_type = 0;
  for (const Json& field : root.at("FieldsTable")) {
    const auto name = field.at("__name").get<std::string>();
    const auto element = field.at("__elementtype").get<std::string>();
    if (real_type == 0) real_type = element == "float" ? kFloat32 : kFloat64;
    const bool narrow = field.at("__bytesperelement") == 4;
    ElementType type = narrow ? ElementType::kFloat32 : ElementType::kFloat64;
    if (element == "int") type = narrow ? ElementType::kInt32 : ElementType::kInt64;
    if (field.at("__bytesperelement") != SizeOf(type)) {
      throw MalformedJson("field '" + name + "' has an unknown type");
    }
    Shape shape;
    for (const char* key : {"__isize", "__jsize", "__ksize", "__lsize"}) {
      if (shape.size() < 3 || field.contains(key))
        shape.push_back(IntegerOf<int64_t>(field.at(key)));
    }
    SetField(index, name, Field{type, std::move(shape), BareMeta(field, true, real_type)});
  }
  if (real_type == 0) real_type = kFloat64;
  index.meta = BareMeta(root.at("GlobalMetainfo"), false, real_type);
  for (const Json& entry : root.at("OffsetTable")) {
    Savepoint savepoint{
        entry.at("__name").get<std::string>(), BareMeta(entry, false, real_type), {}};
    for (const auto& [field, pair] : entry.at("__offsets").items()) {
      auto& records = Registered(index, field).records;
      savepoint.records.emplace_back(field, records.size());
      records.push_back(RecordOf(pair));
    }
    index.savepoints.push_back(std::move(savepoint));
  }
}

void Replay(const Json& line, Index& index) {
  const auto kind = line.at(0).get<std::string>();
  if (kind == "hash") index.hash_algorithm = line.at(1).get<std::string>();
  if (kind == "meta") index.meta = TypedMeta(line.at(1));
  if (kind == "field") SetField(index, line.at(1).get<std::string>(), line.at(2));
  if (kind == "savepoint") index.savepoints.push_back(SavepointOf(line.at(1)));
  if (kind != "record" && kind != "write") return;
  const auto name = line.at(1).get<std::string>();
  std::vector<Record>& records = Registered(index, name).records;
  if (kind == "record") {
    records.push_back(RecordOf(line.at(2)));
  } else if (Count(line.at(2)) < index.savepoints.size() && Count(line.at(3)) < records.size()) {
    index.savepoints[Count(line.at(2))].records.emplace_back(name, Count(line.at(3)));
  } else {
    throw MalformedJson("it cites a savepoint or a record that it lacks");
  }
}

// A line without its end is a write that was not completed.
void ReadJournal(std::string_view text, Index& index) {
  index.is_unfinished = true;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    Replay(Parse(text.substr(0, end)), index);
  }
}

// If Serialbox itself has written the index since, the journal is a leftover.
bool HasJournal(const Location& location) {
  std::error_code ignored;
  if (!std::filesystem::exists(location.Journal(), ignored)) return false;
  if (!std::filesystem::exists(location.MainIndex(), ignored)) return true;
  const std::string start = File::OpenForReading(location.MainIndex()).ReadText(0, 32);
  return start.find(kWriterKey) != std::string::npos;
}

}  // namespace

Index ReadIndex(const Location& location) {
  Index index;
  if (HasJournal(location)) {
    ReadText(location.Journal(), [&](const std::string& text) { ReadJournal(text, index); });
  } else if (std::filesystem::exists(location.MainIndex())) {
    ReadText(location.MainIndex(), [&](const std::string& text) {
      ReadCurrent(Parse(text), location.RecordIndex(), index);
    });
  } else {
    ReadText(location.OldIndex(), [&](const std::string& text) { ReadOld(Parse(text), index); });
  }
  return index;
}

}  // namespace stagescope::serialbox
