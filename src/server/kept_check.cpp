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

// Paths are kept relative to the directory, which may be moved or opened from anywhere.
std::string FromDirectory(const std::string& directory, const std::string& path) {
  return path.empty() ? ""
                      : fs::absolute(path)
                            .lexically_normal()
                            .lexically_proximate(fs::absolute(directory).lexically_normal())
                            .string();
}

std::string FromHere(const std::string& directory, const std::string& path) {
  return path.empty() ? "" : (fs::path(directory) / path).lexically_normal().string();
}

void ConvertPaths(KeptCheck& kept, const auto& convert) {
  for (std::string* path : {&kept.reference, &kept.port, &kept.pairing}) *path = convert(*path);
  for (std::string& path : kept.noise) path = convert(path);
  for (auto& [name, value] : kept.options) {
    if ((name == "map" && value != kNoMapping) || name == "tolerance-json") value = convert(value);
  }
}

std::string FirstFindingText(const DiffResult& result) {
  if (result.findings.empty()) return {};
  return FieldText(*result.run, result.results[result.findings.front().result].run);
}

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
          json.at("line"),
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
  if (!mapping.paired.empty()) kept.pairing = mapping.path;
  if (mapping.paired.empty() && !mapping.path.empty()) kept.options["map"] = mapping.path;
  ConvertPaths(kept, [&](const std::string& path) { return FromDirectory(directory, path); });
  Json json = {{"reference", kept.reference},
               {"port", kept.port},
               {"noise", kept.noise},
               {"port_started_ns", result.run->processes.front().origin.started_unix_ns},
               {"options", kept.options},
               {"pairing", kept.pairing},
               {"paired", mapping.paired},
               {"failures", Json::array()},
               {"notes", Sentences(run_notices)},
               {"statement", Json::array()},
               {"located", FirstFindingText(result)}};
  for (const Gap& gap : result.options.gaps)
    json["failures"].push_back({{"log", gap.name}, {"outcome", gap.detail}});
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
                 .port_started_ns = json.at("port_started_ns"),
                 .options = json.at("options"),
                 .pairing = json.at("pairing"),
                 .paired = json.at("paired"),
                 .notes = json.at("notes"),
                 .located = json.at("located")};
  for (const Json& gap : json.at("failures"))
    kept.gaps.push_back(
        {.kind = Gap::Kind::kPortFailed, .name = gap.at("log"), .detail = gap.at("outcome")});
  const Json& places = json.at("statement");
  if (!places.empty()) kept.statement = {KeptPlaceFrom(places.at(0))};
  if (places.size() > 1) kept.statement->reference = KeptPlaceFrom(places.at(1));
  ConvertPaths(kept, [&](const std::string& path) { return FromHere(directory, path); });
  return kept;
} catch (const Json::exception&) {
  throw Error(Quoted(directory + kKeptCheckFile) + " is damaged. Run `stagescope check` again");
}

void KeptCheck::Prepare(const Trace& run, DiffOptions& compared) const {
  if (run.processes.front().origin.started_unix_ns != port_started_ns) {
    throw Error(
        Quoted(port) +
        " is not of the check that ended there last. Wait for `stagescope check`, or run it again");
  }
  compared.gaps = gaps;
  if (pairing.empty() || !compared.mapping.path.empty()) return;
  compared.mapping = LoadMapping(pairing);
  compared.mapping.paired = paired;
}

void KeptCheck::Complete(DiffResult& result) const {
  if (FirstFindingText(result) == located) result.statement = statement;
  for (size_t i = 0; i < notes.size(); ++i) {
    result.notices.insert(result.notices.begin() + static_cast<ptrdiff_t>(i),
                          {Notice::Kind::kRecorded, {notes[i]}});
  }
}

}  // namespace stagescope
