#include "trace/copy.hpp"

#include <algorithm>

#include "trace/view.hpp"
#include "trace/writer.hpp"

namespace stagescope {
namespace {

void WriteCapture(const Trace& trace, CaptureId id, TraceWriter& writer, std::string& frames) {
  const FieldInfo& field = trace.FieldOf(id);
  const Capture& capture = trace.captures[id];
  CaptureEvent event{
      .call = capture.call + 1, .field = writer.Define(field), .side = capture.side, .time_ns = id};
  const auto reader = trace.store->Open(trace, capture);
  SummaryBuilder summary(field);
  Buffer scratch;
  for (uint64_t offset = 0; offset < field.bytes(); offset += kChunkBytes) {
    const size_t size = std::min<uint64_t>(kChunkBytes, field.bytes() - offset);
    const std::byte* chunk = reader->Read(offset, size, scratch);
    event.chunks.push_back(writer.Store(summary.Add(chunk, size), {chunk, size}));
  }
  event.summary = summary.Finish();
  AppendFrame(frames, event);
}

}  // namespace

void WriteTraceCopy(const Trace& trace, const std::string& directory) {
  const std::string run = RunTag(NewRunId());
  for (uint32_t process = 0; process < trace.processes.size(); ++process) {
    Origin origin = trace.processes[process].origin;
    if (trace.pads_shapes) origin.options.emplace(kPadsShapesOption, "1");
    TraceWriter writer(directory, {run, origin.rank, {0}}, origin, {});
    for (CallId id = 0; id < trace.calls.size(); ++id) {
      const Call& call = trace.calls[id];
      if (call.process != process) continue;
      BeginEvent begin{.call = id + 1,
                       .parent = call.parent == kNone ? 0 : call.parent + 1,
                       .stage = writer.Define(StageName{trace.PathOf(id)}),
                       .number = call.number,
                       .thread = call.thread,
                       .site = writer.Define(call.site == kNone ? Site{} : trace.sites[call.site]),
                       .time_ns = id};
      for (const MetaItem& item : trace.MetaOf(id)) {
        const bool is_list = std::holds_alternative<std::vector<MetaScalar>>(item.value);
        begin.meta.push_back({item.key, is_list ? MetaText(item.value) : item.value});
      }
      std::string frames;
      AppendFrame(frames, begin);
      for (const CaptureId capture : trace.CapturesOf(id)) {
        WriteCapture(trace, capture, writer, frames);
      }
      AppendFrame(frames, EndEvent{.call = id + 1, .time_ns = trace.captures.size()});
      writer.Append(frames);
    }
    writer.Close(Ending::kFinished);
  }
}

}  // namespace stagescope
