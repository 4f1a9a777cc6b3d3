#include "analysis/flat_files.hpp"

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
  for (CaptureId id = 0; id < trace.captures.size(); ++id) last[trace.FieldOf(id).name] = id;
  auto ends = std::make_shared<Trace>(trace.Outline());
  const CallId final_call = trace.captures.back().call;
  Call call = trace.calls[final_call];
  std::vector<MetaItem> meta = trace.InheritedMeta(final_call);
  meta.resize(std::min<size_t>(meta.size(), UINT8_MAX));
  call.parent = kNone;
  call.stage = 0;
  ends->AddCall(call, meta);
  ends->stages = {trace.PathOf(final_call)};
  ends->fields = trace.fields;
  ends->store = trace.store;
  for (CaptureId id = 0; id < trace.captures.size(); ++id) {
    if (last[trace.FieldOf(id).name] != id) continue;
    Capture& capture = ends->captures.emplace_back(trace.captures[id]);
    capture.call = 0;
    capture.side = Side::kOutput;
  }
  ends->Finish();
  return ends;
}

// The only stage that has fields, if there is one.
std::optional<std::string> OnlyStage(const Trace& trace) {
  std::set<uint32_t> stages;
  for (const Capture& capture : trace.captures) stages.insert(trace.calls[capture.call].stage);
  return stages.size() == 1 ? std::optional(trace.stages[*stages.begin()]) : std::nullopt;
}

void MeetStages(SharedTrace& flat, SharedTrace& staged, std::vector<std::string>& notes) {
  if (staged->captures.empty() || flat->captures.empty()) return;
  const bool is_one_call = staged->calls.size() == 1 &&
                           std::ranges::count(staged->captures, Side::kInput, &Capture::side) == 0;
  if (flat->without_records && !OnlyStage(*staged) && flat->calls.size() <= 2)
    flat = LastValues(*flat);
  if (flat->calls.size() == 1 && !is_one_call && staged->processes.size() == 1) {
    notes.push_back("the file was compared with the last value of each field in " +
                    Quoted(staged->path));
    staged = LastValues(*staged);
  }
  const auto stage = OnlyStage(*staged);
  if (!stage) return;
  const auto renamed = std::make_shared<Trace>(*flat);
  renamed->stages.back() = *stage;
  flat = renamed;
}

void MeetName(SharedTrace& bare, const Trace& other) {
  const std::vector<std::string> names = other.FieldNames();
  // A file whose one array was skipped has no field.
  if (bare->structure != Structure::kOneArray || bare->fields.empty() || names.size() != 1 ||
      bare->FieldNames() == names) {
    return;
  }
  const auto renamed = std::make_shared<Trace>(*bare);
  renamed->fields.front().name = names.front();
  bare = renamed;
}

}  // namespace

std::vector<std::string> MeetFlatFiles(SharedTrace& reference, SharedTrace& run) {
  std::vector<std::string> notes;
  for (const auto& [own, other] : {std::pair{&reference, &run}, {&run, &reference}}) {
    if (!IsFlat(**own)) continue;
    if (!IsFlat(**other)) MeetStages(*own, *other, notes);
    if (IsFlat(**other) && (*own)->without_records && !(*other)->without_records) {
      *own = std::make_shared<Trace>((*own)->without_records());
    }
    MeetName(*own, **other);
  }
  return notes;
}

std::optional<std::string> AttributesNote(const Trace& reference, const Trace& run) {
  const auto& [first, second] =
      std::tie(reference.processes.front().meta, run.processes.front().meta);
  if (!IsFlat(reference) || !IsFlat(run) ||
      (reference.format != run.format && (first.empty() || second.empty())))
    return std::nullopt;
  std::map<std::string, std::array<std::optional<std::string>, 2>> values;
  for (const auto& [key, value] : first) values[key][0] = MetaText(value);
  for (const auto& [key, value] : second) values[key][1] = MetaText(value);
  constexpr size_t kMostNamed = 6;
  std::vector<std::string> names;
  size_t count = 0;
  for (const auto& [key, sides] : values) {
    if (sides[0] != sides[1] && count++ < kMostNamed) names.push_back(Printable(key));
  }
  if (count == 0) return std::nullopt;
  return "attributes differ, which fails nothing: " + Join(names, ", ") +
         (count > kMostNamed ? " and " + std::to_string(count - kMostNamed) + " more" : "");
}

}  // namespace stagescope
