#include "server/kept_check.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json_depth.hpp"
#include "base/text.hpp"
#include "report/account.hpp"
#include "report/wording.hpp"

namespace stagescope {
namespace {

namespace fs = std::filesystem;

constexpr const char* kKeptCheckFile = "/stagescope-check.json";

// Relative if it lies inside the directory, and else absolute; so either may be moved.
std::string SeenFrom(const fs::path& directory, const fs::path& path) {
  const fs::path whole = fs::absolute(path).lexically_normal();
  const fs::path inner = whole.lexically_relative(fs::absolute(directory).lexically_normal());
  return inner.empty() || *inner.begin() == ".." ? whole : inner;
}

std::string FromHere(const std::string& directory, const fs::path& path) {
  return path.is_absolute() ? SeenFrom(".", path) : (directory / path).lexically_normal().string();
}

int64_t StartOf(const Trace& trace) { return trace.processes.front().origin.started_unix_ns; }

void ConvertPaths(KeptCheck& kept, const auto& convert) {
  for (std::string* path : {&kept.reference, &kept.port}) *path = convert(*path);
  for (std::string& path : kept.noise) path = convert(path);
  for (auto& [name, value] : kept.options) {
    if ((name == "map" && value != kNoMapping) || name == "tolerance-json") value = convert(value);
  }
}

std::string FirstFindingText(const DiffResult& result) {
  if (result.findings.empty()) return {};
  return FieldText(*result.run, result.results[result.findings.front().result].run);
}

// The library would cast a real number, whatever its size.
int64_t IntegerIn(const Json& json) { return json.is_number_integer() ? json.get<int64_t>() : 0; }

Json KeptPlaceJson(const GuiltyStatement::Place& place) {
  return {{"file", place.file},
          {"line", place.line},
          {"routine", place.routine},
          {"variable", place.variable},
          {"value", place.value ? ShortestText(*place.value) : ""},
          {"directory", place.directory},
          {"source", place.source},
          {"debug", place.debug}};
}

GuiltyStatement::Place KeptPlaceFrom(const Json& json) {
  return {json.at("file"),
          static_cast<uint32_t>(IntegerIn(json.at("line"))),
          json.at("routine"),
          json.at("variable"),
          ParseNumber<double>(json.at("value").get<std::string>()),
          json.at("directory"),
          json.at("source"),
          json.at("debug")};
}

}  // namespace

void KeptCheck::Write(const std::string& directory, const Trace& reference,
                      const std::vector<const Trace*>& noise, const DiffResult& result,
                      const Notices& run_notices) {
  const Mapping& mapping = result.options.mapping;
  KeptCheck kept{
      .reference = reference.path, .port = result.run->path, .options = result.options.given};
  for (const Trace* trace : noise) kept.noise.push_back(trace->path);
  kept.options["map"] = mapping.path.empty() ? kNoMapping : mapping.path;
  ConvertPaths(kept, [&](const std::string& path) { return SeenFrom(directory, path); });
  Json json = {
      {"reference", kept.reference}, {"port", kept.port},
      {"noise", kept.noise},         {"started_ns", {StartOf(reference), StartOf(*result.run)}},
      {"options", kept.options},     {"paired", mapping.paired},
      {"gaps", Json::array()},       {"notes", Sentences(run_notices)},
      {"statement", Json::array()},  {"located", FirstFindingText(result)}};
  for (const Gap& gap : result.options.gaps) {
    json["gaps"].push_back(
        {{"kind", WordOf(gap.kind)}, {"name", gap.name}, {"detail", gap.detail}});
  }
  if (result.statement) json["statement"].push_back(KeptPlaceJson(result.statement->port));
  if (result.statement && result.statement->reference)
    json["statement"].push_back(KeptPlaceJson(*result.statement->reference));
  ReplaceFile(directory + kKeptCheckFile, Dump(json));
}

std::optional<KeptCheck> KeptCheck::Read(const std::string& directory) try {
  if (!fs::exists(directory + kKeptCheckFile)) return std::nullopt;
  const std::string text = File::OpenForReading(directory + kKeptCheckFile).ReadAll();
  const Json json = IsJsonTooDeep(text) ? Json() : Json::parse(text);
  KeptCheck kept{.reference = json.at("reference"),
                 .port = json.at("port"),
                 .noise = json.at("noise"),
                 .started_ns = {IntegerIn(json.at("started_ns").at(0)),
                                IntegerIn(json.at("started_ns").at(1))},
                 .options = json.at("options"),
                 .paired = json.at("paired"),
                 .notes = json.at("notes"),
                 .located = json.at("located")};
  for (const Json& gap : json.at("gaps")) {
    const auto kind = FromWord<Gap::Kind>(gap.at("kind").get<std::string>());
    // The other kinds refer to a call.
    const bool is_of_check = kind >= Gap::Kind::kPortFailed && kind < Gap::Kind::kUnrecorded;
    kept.gaps.push_back({.kind = is_of_check ? *kind : Gap::Kind::kPortFailed,
                         .name = gap.at("name"),
                         .detail = gap.at("detail")});
  }
  kept.options.try_emplace("map", kNoMapping);
  const Json& places = json.at("statement");
  if (!places.empty()) kept.statement = {KeptPlaceFrom(places.at(0))};
  if (places.size() > 1) kept.statement->reference = KeptPlaceFrom(places.at(1));
  ConvertPaths(kept, [&](const std::string& path) { return FromHere(directory, path); });
  return kept;
} catch (const Json::exception&) {
  throw Error(Quoted(directory + kKeptCheckFile) + " is damaged. Run `stagescope check` again");
}

void KeptCheck::Prepare(const std::array<const Trace*, 2>& traces, DiffOptions& compared) const {
  for (size_t side = 0; side < traces.size(); ++side) {
    if (StartOf(*traces[side]) == started_ns[side]) continue;
    throw Error(
        Quoted(traces[side]->path) +
        " has been replaced since the check. Wait for `stagescope check` to end, or run it again");
  }
  compared.gaps = gaps;
  compared.may_share_nothing = !gaps.empty();
  if (compared.mapping.path == options.at("map")) compared.mapping.paired = paired;
}

void KeptCheck::Complete(DiffResult& result) const {
  if (statement && FirstFindingText(result) == located) {
    const auto point_at = [](const std::string& trace, std::string& debug) {
      debug = debug.substr(0, debug.rfind(" --trace ")) + " --trace " + ShellWord(trace);
    };
    result.statement = statement;
    point_at(port, result.statement->port.debug);
    if (statement->reference) point_at(reference, result.statement->reference->debug);
  }
  for (size_t i = 0; i < notes.size(); ++i) {
    result.notices.insert(result.notices.begin() + static_cast<ptrdiff_t>(i),
                          {Notice::Kind::kRecorded, {notes[i]}});
  }
}

}  // namespace stagescope
