#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/enum_words.hpp"
#include "base/json_depth.hpp"
#include "base/json_integers.hpp"
#include "base/text.hpp"
#include "formats/array_files.hpp"
#include "trace/file_region.hpp"

namespace stagescope {
namespace {

constexpr uint64_t kMostSafetensorsHeaderBytes = 100'000'000;  // The format's own limit.
constexpr size_t kLengthBytes = 8;

void ReadEntries(const File& opened, const nlohmann::json& header, uint64_t data,
                 VariableFile& file) {
  const auto invalid = [&](const std::string& cause) {
    return NotValid(opened.path(), "safetensors", cause);
  };
  std::vector<std::pair<uint64_t, std::string>> order;
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") {
      order.emplace_back(IntegerOf<uint64_t>(entry.at("data_offsets").at(0)), name);
      continue;
    }
    for (const auto& [key, text] : entry.items())
      file.attributes.push_back({key, text.get<std::string>()});
  }
  std::ranges::sort(order);
  for (const auto& [start, name] : order) {
    const nlohmann::json& entry = header.at(name);
    const auto end = IntegerOf<uint64_t>(entry.at("data_offsets").at(1));
    if (end < start) throw invalid("the data of " + Quoted(name) + " ends before it starts");
    RequireBytes(opened, data, end);
    const auto type = entry.at("dtype").get<std::string>();
    const auto known = TypeNamed(type, SafetensorsName);
    if (!known) {
      file.skipped.push_back({name, "its type " + Quoted(type.substr(0, 40)) + " is not read"});
      continue;
    }
    FieldInfo field{.name = name, .type = *known, .shape = ExtentsOf(entry.at("shape"))};
    if (CheckedByteCount(field.shape, SizeOf(field.type)) != end - start) {
      throw invalid("the shape of " + Quoted(name) + " does not fit its " +
                    std::to_string(end - start) + " bytes");
    }
    file.Add(VariableAt(std::move(field), opened.path(), data + start));
  }
}

}  // namespace

std::string_view SafetensorsName(ElementType type) {
  static constexpr std::array kNames = {"BOOL", "I8",  "I16", "I32",     "I64",    "U8",
                                        "U16",  "U32", "U64", "F16",     "BF16",   "F32",
                                        "F64",  "C64", "",    "F8_E4M3", "F8_E5M2"};
  return EntryFor(kNames, type);
}

VariableFile ReadSafetensors(const std::string& path) {
  const auto invalid = [&](std::string_view cause) { return NotValid(path, "safetensors", cause); };
  const File opened = File::OpenForReading(path);
  const auto length = NumberAt<uint64_t>(BytesAt(opened, 0, kLengthBytes), 0);
  if (length > kMostSafetensorsHeaderBytes) throw invalid("its header is over the limit of 100 MB");
  const std::string text = BytesAt(opened, kLengthBytes, length);
  if (text.size() < length) throw invalid("it ends inside its header");
  if (IsJsonTooDeep(text)) throw invalid("its header is nested over 32 deep");
  VariableFile file{.format = "safetensors file"};
  try {
    ReadEntries(opened, nlohmann::json::parse(text), kLengthBytes + length, file);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    throw invalid(message.substr(message.find(' ') + 1, 300));
  } catch (const MalformedJson& error) {
    throw invalid(error.what());
  }
  return file;
}

std::optional<VariableFile> ReadShards(const std::string& path) {
  const File opened = File::OpenForReading(path);
  const std::string text = BytesAt(opened, 0, kMostSafetensorsHeaderBytes);
  if (text.find("\"weight_map\"") == std::string::npos) return std::nullopt;
  const auto invalid = [&](const std::string& cause) {
    return NotValid(path, "checkpoint index", cause);
  };
  const auto index =
      IsJsonTooDeep(text) ? nlohmann::json() : nlohmann::json::parse(text, nullptr, false);
  if (!index.is_object() || !index.contains("weight_map") || !index["weight_map"].is_object())
    throw invalid("it is not a JSON object with a weight_map");
  std::map<std::string, std::set<std::string>> shards;
  for (const auto& [tensor, shard] : index["weight_map"].items()) {
    if (!shard.is_string() || shard.get_ref<const std::string&>().find('/') != std::string::npos)
      throw invalid("the shard of " + Quoted(tensor) + " is not the name of a file beside it");
    shards[shard].insert(tensor);
  }
  VariableFile all{.format = "safetensors file"};
  for (auto& [name, unseen] : shards) {
    if (!name.ends_with(".safetensors")) {
      throw Error(Quoted(path) + " lists " + Quoted(name) +
                  ", and only shards of safetensors are read. Save the checkpoint with those");
    }
    VariableFile shard = ReadSafetensors(std::filesystem::path(path).replace_filename(name));
    for (const Variable& variable : shard.variables) unseen.erase(variable.field.name);
    for (const Skipped& skipped : shard.skipped) unseen.erase(skipped.name);
    if (!unseen.empty())
      throw invalid(Quoted(*unseen.begin()) + " is not in " + Quoted(name) + ", as it says");
    std::ranges::move(shard.variables, std::back_inserter(all.variables));
    std::ranges::move(shard.skipped, std::back_inserter(all.skipped));
    all.attributes = std::move(shard.attributes);
    all.parts.push_back(name);
  }
  return all;
}

}  // namespace stagescope
