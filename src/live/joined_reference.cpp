#include "live/joined_reference.hpp"

#include "analysis/join.hpp"
#include "analysis/mapping.hpp"
#include "base/text.hpp"
#include "trace/reader.hpp"

namespace stagescope {

JoinedReference::JoinedReference(const RecordSettings& settings)
    : trace_(Load(settings)), finder_(trace_, 0, Filter()), cells_found_(trace_.captures.size()) {}

Trace JoinedReference::Load(const RecordSettings& settings) {
  const auto source = std::make_shared<Trace>(ReadNativeTrace(settings.against));
  placed_names_ = PlacedNames(*source);
  const std::vector<std::string> names = source->FieldNames();
  auto joined =
      std::make_shared<Trace>(JoinTrace(source, {.placed_names = {names.begin(), names.end()}}));
  if (settings.map.empty()) return std::move(*joined);
  return MapReference(joined, LoadMapping(settings.map), nullptr, false);
}

bool JoinedReference::IsCovered(const Filter& filter) const {
  for (CaptureId id = 0; id < trace_.captures.size(); ++id) {
    const FieldInfo& field = trace_.FieldOf(id);
    if (cells_found_[id] < field.cells() && trace_.KeptBy(filter, trace_.captures[id].call) &&
        filter.KeepsField(field.name))
      return false;
  }
  return std::ranges::count(trace_.processes.front().notes, Note::Kind::kUnseen, &Note::kind) == 0;
}

CaptureId JoinedReference::Find(const Trace& run, CaptureId capture) {
  const CallId call = run.captures[capture].call;
  const FieldInfo& field = run.FieldOf(capture);
  const auto [partner, is_new] = partners_.try_emplace(call);
  if (is_new) partner->second = finder_.FindForPart(run, call, field.placement.start);
  if (partner->second == kNone) return kNone;
  for (const bool exact : {true, false}) {
    for (const CaptureId id : trace_.CapturesOf(partner->second)) {
      const std::string& name = trace_.FieldOf(id).name;
      if (trace_.captures[id].side == run.captures[capture].side &&
          (exact ? name == field.name : Lowercase(name) == Lowercase(field.name))) {
        for (const Patch& patch : PatchesOf(field))
          cells_found_[id] += CellCount(patch.global.shape);
        return id;
      }
    }
  }
  return kNone;
}

}  // namespace stagescope
