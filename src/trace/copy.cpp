#include "trace/copy.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "trace/view.hpp"
#include "trace/writer.hpp"

namespace stagescope {
namespace {

class ProcessCopy {
 public:
  ProcessCopy(const Trace& trace, const Filter& filter, TraceWriter& writer)
      : trace_(trace), filter_(filter), writer_(writer) {}

  // Readers order calls and captures by their times, so each kind of event may come in one run.
  void Write(const Process& process, std::vector<CallId> calls,
             const std::vector<CaptureId>& captures) {
    std::erase_if(calls, [&](CallId id) { return !trace_.KeptBy(filter_, id); });
    for (const CallId id : calls) Begin(id);
    for (const CaptureId id : captures) {
      if (trace_.KeptBy(filter_, trace_.captures()[id].call) &&
          filter_.KeepsField(trace_.FieldOf(id).name))
        Capture(id);
    }
    for (const CallId id : calls) {
      const CallStatus status = trace_.calls()[id].status;
      if (status != CallStatus::kOpen)
        Append(EndEvent{id + 1, status, trace_.EndNs(id), trace_.WorkOf(id)});
    }
    for (const Remark& remark : trace_.remarks) {
      if (std::ranges::binary_search(calls, remark.call))
        Append(RemarkEvent{remark.call + 1, remark.kind, remark.subject, remark.text});
    }
    for (const Note& note : process.notes) Append(note);
    for (const Skipped& skipped : trace_.skipped) {
      if (skipped.may_hold_values && filter_.KeepsField(skipped.name)) {
        Append(Note{Note::Kind::kUnseen, skipped.name,
                    Quoted(skipped.name) + " was not copied: " + skipped.reason});
      }
    }
    if (process.ending != Ending::kCutShort) writer_.Close(process.ending, process.closed_ns);
  }

 private:
  template <class Event>
  void Append(const Event& event) {
    writer_.Append(Framed(event));
  }

  void Begin(CallId id) {
    const Call& call = trace_.calls()[id];
    CallId parent = call.parent;
    while (parent != kNone && !trace_.KeptBy(filter_, parent))
      parent = trace_.calls()[parent].parent;
    BeginEvent begin{.call = id + 1,
                     .parent = parent == kNone ? 0 : parent + 1,
                     .stage = writer_.Define(StageName{trace_.PathOf(id)}),
                     .number = call.number,
                     .thread = call.thread,
                     .site = writer_.Define(call.site == kNone ? Site{} : trace_.sites[call.site]),
                     .time_ns = trace_.BeginNs(id)};
    for (const MetaItem& item : trace_.MetaOf(id)) {
      const bool is_list = std::holds_alternative<std::vector<MetaScalar>>(item.value);
      begin.meta.push_back({item.key, is_list ? MetaText(item.value) : item.value});
    }
    Append(begin);
  }

  void Capture(CaptureId id) {
    const FieldInfo& field = trace_.FieldOf(id);
    const stagescope::Capture& capture = trace_.captures()[id];
    const auto [recorded, address, time_ns, duration_ns] = trace_.DetailsOf(id);
    CaptureEvent event{capture.call + 1, writer_.Define(field), capture.side,
                       time_ns,          duration_ns,           address,
                       recorded};
    if (capture.replaced) event.replacement.emplace();
    if (capture.has_values) {
      SummaryBuilder summary(field);
      ArrayView::Of(trace_, id).Stream(field.order, [&](std::span<const std::byte> bytes) {
        for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
          const auto chunk = bytes.subspan(at, std::min(kChunkBytes, bytes.size() - at));
          event.chunks.push_back(writer_.Store(summary.Add(chunk.data(), chunk.size()), chunk));
        }
      });
      event.summary = summary.Finish();
    }
    Append(event);
  }

  const Trace& trace_;
  const Filter& filter_;
  TraceWriter& writer_;
};

}  // namespace

void WriteTraceCopy(const Trace& trace, const std::string& directory, const Options& options) {
  const RecordSettings settings = RecordSettings::Parse(options);
  const std::string run = RunTag(NewRunId());
  PrepareTraceDirectory(directory, run, settings.overwrite);
  std::vector<std::vector<CallId>> calls(trace.processes.size());
  std::vector<std::vector<CaptureId>> captures(trace.processes.size());
  for (CallId id = 0; id < trace.calls().size(); ++id)
    calls[trace.calls()[id].process].push_back(id);
  for (CaptureId id = 0; id < trace.captures().size(); ++id)
    captures[trace.calls()[trace.captures()[id].call].process].push_back(id);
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
    TraceWriter writer(directory, name.value(), origin, settings);
    ProcessCopy(trace, settings.filter, writer)
        .Write(trace.processes[process], calls[process], captures[process]);
  }
}

}  // namespace stagescope
