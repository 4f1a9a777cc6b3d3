#include "serialbox/index_text.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope::serialbox {
namespace {

using Json = nlohmann::json;

struct ToJson {
  const std::string& key;

  Json operator()(const auto& value) const { return value; }
  Json operator()(double value) const {
    if (std::isfinite(value)) return value + 0.0;  // -0 equals 0.
    throw Error("the meta-info " + Quoted(key) +
                " is NaN or infinite, and Serialbox cannot open an archive that holds one. Store "
                "it as a field");
  }
  Json operator()(const std::vector<MetaScalar>& list) const {
    Json items = Json::array();
    for (const MetaScalar& item : list) items.push_back(std::visit(*this, item));
    return items;
  }
};

Json MetaJson(const MetaMap& meta) {
  Json map;
  for (const auto& [key, typed] : meta) {
    Json& entry = map[key];
    entry["type_id"] = typed.type;
    entry["value"] = std::visit(ToJson{key}, typed.value);
  }
  return map;
}

Json FieldJson(const Field& field) {
  return {{"type_id", TypeIdOf(field.type).value_or(0)},
          {"dims", field.dims},
          {"meta_info", MetaJson(field.meta)}};
}

Json SavepointJson(const Savepoint& savepoint) {
  Json entry;
  entry["name"] = savepoint.name;
  entry["meta_info"] = MetaJson(savepoint.meta);
  return entry;
}

Json RecordJson(const Record& record) { return Json::array({record.offset, record.checksum}); }

std::string Line(const Json& json) {
  try {
    return json.dump() + "\n";
  } catch (const Json::type_error&) {
    throw Error(
        "a name or a text is not UTF-8, which an archive's index must be: " +
        Printable(json.dump(-1, ' ', false, Json::error_handler_t::replace).substr(0, 200)));
  }
}

// The position of each field among the writes, with the fields in the order of their names.
Json WriteOrder(const Savepoint& savepoint) {
  std::vector<size_t> order(savepoint.records.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, {},
                    [&](size_t i) -> const std::string& { return savepoint.records[i].first; });
  return order;
}

}  // namespace

std::string MainIndexText(const Index& index, const std::string& prefix) {
  Json fields;
  for (const auto& [name, field] : index.fields) fields[name] = FieldJson(field);
  Json lists;
  // Serialbox reads no fields after a savepoint that has none.
  for (const bool empty : {false, true}) {
    for (size_t position = 0; position < index.savepoints.size(); ++position) {
      const Savepoint& savepoint = index.savepoints[position];
      if (savepoint.records.empty() != empty) continue;
      Json entry = SavepointJson(savepoint);
      entry[kWriterKey] = {{"position", position}, {"order", WriteOrder(savepoint)}};
      lists["savepoints"].push_back(std::move(entry));
      Json contents;
      Json& records = contents[savepoint.name];
      for (const auto& [field, record] : savepoint.records) records[field] = record;
      lists["fields_per_savepoint"].push_back(std::move(contents));
    }
  }
  // The capital puts our key first, where a reader looks for it.
  Json root = {{kWriterKey, 1},
               {"serialbox_version", Index().version},
               {"prefix", prefix},
               {"global_meta_info", MetaJson(index.meta)}};
  root["field_map"] = std::move(fields);
  root["savepoint_vector"] = std::move(lists);
  return Line(root);
}

std::string RecordIndexText(const Index& index) {
  Json root = {{"serialbox_version", Index().version},
               {"archive_name", index.back_end},
               {"archive_version", 0},
               {"hash_algorithm", index.hash_algorithm}};
  for (const auto& [name, field] : index.fields) {
    for (const Record& record : field.records)
      root["fields_table"][name].push_back(RecordJson(record));
  }
  return Line(root);
}

std::string MetaLine(const MetaMap& meta) { return Line(Json::array({"meta", MetaJson(meta)})); }

std::string FieldLine(const std::string& name, const Field& field) {
  return Line(Json::array({"field", name, FieldJson(field)}));
}

std::string SavepointLine(const Savepoint& savepoint) {
  return Line(Json::array({"savepoint", SavepointJson(savepoint)}));
}

std::string RecordLine(const std::string& field, const Record& record) {
  return Line(Json::array({"record", field, RecordJson(record)}));
}

std::string WriteLine(const std::string& field, uint64_t savepoint, uint64_t record) {
  return R"(["write",)" + Json(field).dump() + "," + std::to_string(savepoint) + "," +
         std::to_string(record) + "]\n";
}

std::string JournalText(const Index& index) {
  std::string text = Line(Json::array({"hash", index.hash_algorithm})) + MetaLine(index.meta);
  for (const auto& [name, field] : index.fields) {
    text += FieldLine(name, field);
    for (const Record& record : field.records) text += RecordLine(name, record);
  }
  for (size_t i = 0; i < index.savepoints.size(); ++i) {
    text += SavepointLine(index.savepoints[i]);
    for (const auto& [field, record] : index.savepoints[i].records)
      text += WriteLine(field, i, record);
  }
  return text;
}

}  // namespace stagescope::serialbox
