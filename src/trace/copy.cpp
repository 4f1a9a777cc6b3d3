#include "trace/copy.hpp"
#include "trace/claim.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "trace/view.hpp"
#include "trace/writer.hpp"

namespace stagescope {
namespace {

BeginEvent BeginOf(const Trace& trace, CallId id, const Filter& filter, TraceWriter& writer) {
  const Call& call = trace.calls()[id];
  CallId parent = call.parent;
  while (parent != kNone && !trace.KeptBy(filter, parent)) parent = trace.calls()[parent].parent;
  BeginEvent begin{.call = id + 1,
                   .parent = parent == kNone ? 0 : parent + 1,
                   .stage = writer.Define(StageName{trace.PathOf(id)}),
                   .number = call.number,
                   .thread = call.thread,
                   .site = writer.Define(call.site == kNone ? Site{} : trace.sites[call.site]),
                   .time_ns = trace.BeginNs(id)};
  for (const MetaItem& item : trace.MetaOf(id)) {
    const bool is_list = std::holds_alternative<std::vector<MetaScalar>>(item.value);
    begin.meta.push_back({item.key, is_list ? MetaText(item.value) : item.value});
  }
  return begin;
}

CaptureEvent StoreCapture(const Trace& trace, CaptureId id, TraceWriter& writer) {
  const FieldInfo& field = trace.FieldOf(id);
  const Capture& capture = trace.captures()[id];
  const auto [recorded, address, time_ns, duration_ns] = trace.DetailsOf(id);
  CaptureEvent event{capture.call + 1, writer.Define(field), capture.side,
                     time_ns,          duration_ns,          address,
                     recorded};
  if (capture.replaced) event.replacement.emplace();
  if (capture.has_values) {
    SummaryBuilder summary(field);
    ArrayView::Of(trace, id).Stream(field.order, [&](std::span<const std::byte> bytes) {
      for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
        const auto chunk = bytes.subspan(at, std::min(kChunkBytes, bytes.size() - at));
        event.chunks.push_back(writer.Store(summary.Add(chunk.data(), chunk.size()), chunk));
      }
    });
    event.summary = summary.Finish();
  }
  return event;
}

// Readers order calls and captures by their times, so each kind of event may come in one run.
void CopyProcess(const Trace& trace, const Process& process, std::vector<CallId> calls,
                 const std::vector<CaptureId>& captures, const Filter& filter,
                 TraceWriter& writer) {
  const auto append = [&](const auto& event) { writer.Append(Framed(event)); };
  std::erase_if(calls, [&](CallId id) { return !trace.KeptBy(filter, id); });
  for (const CallId id : calls) append(BeginOf(trace, id, filter, writer));
  for (const CaptureId id : captures) {
    if (trace.KeptBy(filter, trace.CallOf(id)) && filter.KeepsField(trace.FieldOf(id).name))
      append(StoreCapture(trace, id, writer));
  }
  for (const CallId id : calls) {
    const CallStatus status = trace.calls()[id].status;
    if (status != CallStatus::kOpen)
      append(EndEvent{id + 1, status, trace.EndNs(id), trace.WorkOf(id)});
  }
  for (const Remark& remark : trace.remarks) {
    if (std::ranges::binary_search(calls, remark.call))
      append(RemarkEvent{remark.call + 1, remark.kind, remark.subject, remark.text});
  }
  for (const Note& note : process.notes) append(note);
  for (const Skipped& skipped : trace.skipped) {
    if (skipped.may_hold_values && filter.KeepsField(skipped.name)) {
      append(Note{Note::Kind::kUnseen, skipped.name,
                  Quoted(skipped.name) + " was not copied: " + skipped.reason});
    }
  }
  if (process.ending != Ending::kCutShort) writer.Close(process.ending, process.closed_ns);
}

}  // namespace

void WriteTraceCopy(const Trace& trace, const std::string& directory, const Options& options) {
  const RecordSettings settings = RecordSettings::Parse(options);
  const std::string run = RunTag(NewRunId());
  PrepareTraceDirectory(directory, run, 0, settings.overwrite);
  std::vector<std::vector<CallId>> calls(trace.processes.size());
  std::vector<std::vector<CaptureId>> captures(trace.processes.size());
  for (CallId id = 0; id < trace.calls().size(); ++id)
    calls[trace.calls()[id].process].push_back(id);
  for (CaptureId id = 0; id < trace.captures().size(); ++id)
    captures[trace.calls()[trace.CallOf(id)].process].push_back(id);
  for (uint32_t process = 0; process < trace.processes.size(); ++process) {
    Origin origin = trace.processes[process].origin;
    if (!settings.filter.KeepsRank(origin.rank)) continue;
    // A copy is made to be passed on.
    origin.command.clear();
    origin.directory.clear();
    for (const char* name : {"against", "map"}) origin.options.erase(name);
    // A later comparison then knows what was left out.
    for (const auto& [name, value] : options) origin.options[name] = value;
    if (trace.pads_shapes) origin.options.emplace(kPadsShapesOption, "1");
    const auto name = ProcessName::Parse(run + "-r" + std::to_string(origin.rank) + "-p" +
                                         trace.processes[process].ordinal);
    TraceWriter writer(directory, name.value(), origin, settings, true);
    CopyProcess(trace, trace.processes[process], calls[process], captures[process], settings.filter,
                writer);
  }
}

}  // namespace stagescope
