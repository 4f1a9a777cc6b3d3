#include "match/flat_files.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace stagescope {
namespace {

bool IsFlat(const Trace& trace) { return trace.structure != Structure::kStages; }

// One call, whose outputs are the last values of each name.
SharedTrace LastValues(const Trace& trace) {
  std::map<std::string_view, CaptureId> last;
  for (CaptureId id = 0; id < trace.captures().size(); ++id) last[trace.FieldOf(id).name] = id;
  auto ends = std::make_shared<Trace>(TraceOutline(trace));
  const CallId final_call = trace.captures().back().call;
  Call call = trace.calls()[final_call];
  call.parent = kNone;
  call.stage = ends->AddStage(trace.PathOf(final_call));
  ends->AddCall(call, {.meta = trace.InheritedMeta(final_call)});
  for (const FieldInfo& field : trace.fields()) ends->AddField(field);
  ends->store = trace.store;
  for (CaptureId id = 0; id < trace.captures().size(); ++id) {
    Capture capture = trace.captures()[id];
    capture.call = 0;
    capture.side = Side::kOutput;
    if (last[trace.FieldOf(id).name] == id) ends->AddCapture(capture);
  }
  return ends;
}

// The only stage that has fields, if there is one.
std::optional<std::string> OnlyStage(const Trace& trace) {
  std::set<uint32_t> stages;
  for (const Capture& capture : trace.captures()) stages.insert(trace.calls()[capture.call].stage);
  return stages.size() == 1 ? std::optional(trace.stages()[*stages.begin()]) : std::nullopt;
}

void MeetStages(SharedTrace& flat, SharedTrace& staged, Notices& notices) {
  if (staged->captures().empty() || flat->captures().empty()) return;
  const bool is_one_call =
      staged->calls().size() == 1 &&
      std::ranges::count(staged->captures(), Side::kInput, &Capture::side) == 0;
  if (flat->without_records && !OnlyStage(*staged) && flat->calls().size() <= 2)
    flat = LastValues(*flat);
  if (flat->calls().size() == 1 && !is_one_call && staged->processes.size() == 1) {
    notices.push_back({Notice::Kind::kLastValues, {staged->path}});
    staged = LastValues(*staged);
  }
  const auto stage = OnlyStage(*staged);
  if (!stage) return;
  const auto renamed = std::make_shared<Trace>(*flat);
  renamed->RenameStage(static_cast<uint32_t>(flat->stages().size() - 1), *stage);
  flat = renamed;
}

void MeetName(SharedTrace& bare, const Trace& other) {
  const std::vector<std::string> names = other.FieldNames();
  // A file whose one array was skipped has no field.
  if (bare->structure != Structure::kOneArray || bare->fields().empty() || names.size() != 1 ||
      bare->FieldNames() == names) {
    return;
  }
  const auto renamed = std::make_shared<Trace>(*bare);
  renamed->EditField(0).name = names.front();
  bare = renamed;
}

// A directory of one checkpoint names its tensors "model/NAME", and the checkpoint alone "NAME".
void MeetPrefix(SharedTrace& own, const Trace& other) {
  if (own->fields().empty() || own->structure != Structure::kVariables) return;
  const std::string& first = own->fields().front().name;
  const std::string prefix = first.substr(0, first.find('/') + 1);
  const auto has_prefix = [&](const FieldInfo& field) { return field.name.starts_with(prefix); };
  const auto is_first = [&](const FieldInfo& field) { return prefix + field.name == first; };
  if (!own->is_directory || !std::ranges::all_of(own->fields(), has_prefix) ||
      std::ranges::any_of(other.fields(), has_prefix) ||
      std::ranges::none_of(other.fields(), is_first)) {
    return;
  }
  const auto renamed = std::make_shared<Trace>(*own);
  for (uint32_t field = 0; field < own->fields().size(); ++field)
    renamed->EditField(field).name.erase(0, prefix.size());
  own = renamed;
}

// For "days since 2000-01-01 00:00", the same as for "day since 2000-1-1". None for other units.
std::optional<std::pair<std::string_view, std::vector<uint64_t>>> ClockOf(
    const std::string& given) {
  constexpr std::array<std::string_view, 9> kUnits = {"year", "month", "day",   "hour", "min",
                                                      "sec",  "milli", "micro", "nano"};
  const std::string units = Lowercase(Trimmed(given));
  const auto* unit =
      std::ranges::find_if(kUnits, [&](std::string_view word) { return units.starts_with(word); });
  const size_t since = units.find(" since ");
  const auto is_duration = [&](const char* word) { return units.ends_with(word); };
  if (unit == kUnits.end() ||
      (since == std::string::npos &&
       std::ranges::none_of(std::array{"days", "hours", "minutes", "seconds"}, is_duration))) {
    return std::nullopt;
  }
  std::vector<uint64_t> date = {0};
  for (const char c : std::string_view(units).substr(std::min(since, units.size()))) {
    if (c >= '0' && c <= '9') {
      date.back() = (10 * date.back()) + static_cast<uint64_t>(c - '0');
    } else if (c == '-' || c == ':' || c == '+' || date.back() != 0) {
      date.push_back(0);
    }
  }
  while (!date.empty() && date.back() == 0) date.pop_back();
  return std::pair(*unit, date);
}

}  // namespace

void MeetFlatFiles(SharedTrace& reference, SharedTrace& run, Notices& notices) {
  for (const auto& [own, other] : {std::pair{&reference, &run}, {&run, &reference}}) {
    if (!IsFlat(**own)) continue;
    if (!IsFlat(**other)) MeetStages(*own, *other, notices);
    if (IsFlat(**other) && (*own)->without_records && !(*other)->without_records) {
      *own = std::make_shared<Trace>((*own)->without_records());
    }
    MeetName(*own, **other);
    MeetPrefix(*own, **other);
  }
}

std::vector<OtherClock> FindOtherClocks(const Trace& reference, const Trace& run) {
  constexpr std::string_view kSuffix = ":units";
  std::map<std::string_view, std::string> units;
  for (const auto& [key, value] : reference.processes.front().meta) {
    if (key.ends_with(kSuffix)) units[key] = MetaText(value);
  }
  std::vector<OtherClock> found;
  for (const auto& [key, value] : run.processes.front().meta) {
    const auto theirs = units.find(key);
    if (theirs == units.end()) continue;
    const std::array both = {theirs->second, MetaText(value)};
    if (ClockOf(both[0]) && ClockOf(both[1]) && ClockOf(both[0]) != ClockOf(both[1]))
      found.push_back({key.substr(0, key.size() - kSuffix.size()), both});
  }
  return found;
}

void NoteOtherAttributes(const Trace& reference, const Trace& run, Notices& notices) {
  const auto& [first, second] =
      std::tie(reference.processes.front().meta, run.processes.front().meta);
  if (reference.format != run.format && (first.empty() || second.empty())) return;
  std::map<std::string, std::array<std::optional<std::string>, 2>> values;
  for (const auto& [key, value] : first) values[key][0] = MetaText(value);
  for (const auto& [key, value] : second) values[key][1] = MetaText(value);
  std::vector<std::string> names;
  for (const auto& [key, sides] : values) {
    if (sides[0] != sides[1]) names.push_back(key);
  }
  if (!names.empty()) notices.push_back({Notice::Kind::kOtherAttributes, names});
}

}  // namespace stagescope
