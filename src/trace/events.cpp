#include "trace/events.hpp"

#include <concepts>

#include "trace/wire.hpp"

namespace stagescope {
namespace {

// An event is const when it is encoded, and not when it is decoded.
template <class Given, class Event>
concept Is = std::same_as<std::remove_const_t<Given>, Event>;

template <class Enum>
uint64_t Last(Enum value) {
  return static_cast<uint64_t>(value);
}

void Transfer(Encoder& wire, const Options& options) {
  wire.List(options, [&](const auto& option) {
    wire.Text(option.first);
    wire.Text(option.second);
  });
}

void Transfer(Decoder& wire, Options& options) {
  std::vector<std::pair<std::string, std::string>> pairs;
  wire.List(pairs, [&](auto& option) {
    wire.Text(option.first);
    wire.Text(option.second);
  });
  options = Options(pairs.begin(), pairs.end());
}

void Transfer(Encoder& wire, const MetaValue& value) {
  wire.Unsigned(value.index());
  if (const auto* flag = std::get_if<bool>(&value)) wire.Unsigned(*flag);
  if (const auto* integer = std::get_if<int64_t>(&value)) wire.Signed(*integer);
  if (const auto* real = std::get_if<double>(&value)) wire.Bytes(real, sizeof *real);
  if (const auto* text = std::get_if<std::string>(&value)) wire.Text(*text);
}

void Transfer(Decoder& wire, MetaValue& value) {
  size_t kind = 0;
  wire.Unsigned(kind, 3);
  if (kind == 0) wire.Unsigned(value.emplace<bool>());
  if (kind == 1) wire.Signed(value.emplace<int64_t>());
  if (kind == 2) wire.Bytes(&value.emplace<double>(), sizeof(double));
  if (kind == 3) wire.Text(value.emplace<std::string>());
}

EventType Transfer(auto& wire, Is<Origin> auto& origin) {
  wire.Unsigned(origin.rank);
  wire.Unsigned(origin.rank_count);
  wire.Unsigned(origin.pid);
  wire.Unsigned(origin.level, Last(Level::kFull));
  wire.Signed(origin.started_unix_ns);
  wire.Unsigned(origin.started_clock_ns);
  wire.Text(origin.library_version);
  wire.Text(origin.host);
  wire.Text(origin.directory);
  wire.Text(origin.build_id);
  wire.List(origin.command, [&](auto& word) { wire.Text(word); });
  Transfer(wire, origin.options);
  wire.Unsigned(origin.recording);
  return EventType::kHeader;
}

EventType Transfer(auto& wire, Is<StageName> auto& stage) {
  wire.Text(stage.path);
  return EventType::kStage;
}

EventType Transfer(auto& wire, Is<Site> auto& site) {
  wire.Text(site.file);
  wire.Unsigned(site.line);
  wire.Text(site.function);
  return EventType::kSite;
}

EventType Transfer(auto& wire, Is<FieldInfo> auto& field) {
  const auto each_signed = [&](auto& number) { wire.Signed(number); };
  wire.Text(field.name);
  wire.Unsigned(field.type, Last(ElementType::kFloat8E5m2));
  if (field.type < ElementType::kBool) throw DamageError("it has no element type");
  wire.List(field.shape, [&](auto& extent) { wire.Unsigned(extent); });
  wire.Unsigned(field.order, Last(Order::kColumnMajor));
  wire.List(field.strides, each_signed);
  wire.List(field.axes, [&](auto& axis) { wire.Text(axis); });
  wire.List(field.lower_bounds, each_signed);
  wire.List(field.halo, [&](auto& width) {
    wire.Unsigned(width.lower);
    wire.Unsigned(width.upper);
  });
  wire.Optional(field.fill, [&](auto& fill) {
    if constexpr (!std::is_const_v<std::remove_reference_t<decltype(fill)>>) fill.type = field.type;
    wire.Bytes(fill.bytes.data(), SizeOf(field.type));
  });
  const auto each_unsigned = [&](auto& number) { wire.Unsigned(number); };
  wire.List(field.placement.global_shape, each_unsigned);
  wire.List(field.placement.start, each_unsigned);
  wire.Optional(field.placement.blocking, [&](auto& blocking) {
    wire.Unsigned(blocking.axis);
    wire.Optional(blocking.block_axis, each_unsigned);
    wire.Unsigned(blocking.length);
  });
  wire.Unsigned(field.from_fortran);
  wire.Unsigned(field.is_text);
  wire.Tail(field.found, [&](auto& found) {
    wire.Unsigned(found.first);
    wire.List(found.whole, each_unsigned);
    wire.Unsigned(found.is_private);
    wire.Unsigned(found.is_rebased);
  });
  wire.Tail(
      field.computed_in,
      [&](auto& type) {
        wire.Unsigned(type, Last(ElementType::kFloat8E5m2));
        if (!IsFloating(type)) throw DamageError("it was computed in no floating-point type");
      },
      2);
  return EventType::kField;
}

EventType Transfer(auto& wire, Is<BeginEvent> auto& begin) {
  wire.Unsigned(begin.call);
  wire.Unsigned(begin.parent);
  wire.Unsigned(begin.stage);
  wire.Unsigned(begin.number);
  wire.Unsigned(begin.thread);
  wire.Unsigned(begin.site);
  wire.Unsigned(begin.time_ns);
  wire.List(begin.meta, [&](auto& item) {
    wire.Text(item.key);
    Transfer(wire, item.value);
  });
  return EventType::kBegin;
}

void TransferChunks(auto& wire, auto& chunks) {
  wire.List(chunks, [&](auto& chunk) {
    wire.Bytes(&chunk.hash, sizeof chunk.hash);
    wire.Unsigned(chunk.offset, uint64_t{1} << 62U);
    wire.Unsigned(chunk.compressed_size, kChunkBytes);
    if (chunk.compressed_size > 0) {
      wire.Bytes(&chunk.compressed_checksum, sizeof chunk.compressed_checksum);
    }
  });
}

EventType Transfer(auto& wire, Is<ValuesEvent> auto& values) {
  TransferChunks(wire, values.chunks);
  return EventType::kValues;
}

EventType Transfer(auto& wire, Is<CaptureEvent> auto& capture) {
  wire.Unsigned(capture.call);
  wire.Unsigned(capture.field);
  wire.Unsigned(capture.side, Last(Side::kOutput));
  wire.Unsigned(capture.time_ns);
  wire.Unsigned(capture.duration_ns);
  wire.Unsigned(capture.address);
  auto& summary = capture.summary;
  wire.Bytes(&summary.hash, sizeof summary.hash);
  wire.Bytes(&summary.min_bits, sizeof summary.min_bits);
  wire.Bytes(&summary.max_bits, sizeof summary.max_bits);
  wire.Unsigned(summary.fill_cells);
  for (auto& kind : summary.special) {
    wire.Unsigned(kind.count);
    wire.Unsigned(kind.first);
  }
  wire.Optional(capture.replacement, [&](auto& hash) { wire.Bytes(&hash, sizeof hash); });
  TransferChunks(wire, capture.chunks);
  return EventType::kCapture;
}

void TransferWork(auto& wire, auto& work) {
  wire.Unsigned(work.kind, Last(StageKind::kIo));
  wire.Unsigned(work.bytes);
  wire.Unsigned(work.operations);
  wire.Unsigned(work.recorder_ns);
  wire.Optional(work.added_ns, [&](auto& ns) { wire.Unsigned(ns); });
  wire.Unsigned(work.device, Last(DeviceUse::kLaunches));
}

EventType Transfer(auto& wire, Is<EntryPoint> auto& entry) {
  wire.Unsigned(entry.stage);
  wire.Unsigned(entry.site);
  return EventType::kEntry;
}

EventType Transfer(auto& wire, Is<BatchEvent> auto& batch) {
  wire.Unsigned(batch.thread, (uint64_t{1} << 24U) - 2);
  wire.Text(batch.records);
  return EventType::kBatch;
}

EventType Transfer(auto& wire, Is<EndEvent> auto& end) {
  wire.Unsigned(end.call);
  wire.Unsigned(end.status, Last(CallStatus::kFailed));
  wire.Unsigned(end.time_ns);
  TransferWork(wire, end.work);
  return EventType::kEnd;
}

EventType Transfer(auto& wire, Is<StreamName> auto& stream) {
  wire.Unsigned(stream.clock);
  wire.Unsigned(stream.id);
  wire.Text(stream.device);
  wire.Text(stream.name);
  return EventType::kStream;
}

EventType Transfer(auto& wire, Is<DeviceTimeEvent> auto& time) {
  constexpr uint64_t kLongest = uint64_t{1} << 60U;
  wire.Unsigned(time.call);
  wire.Unsigned(time.stream);
  wire.Signed(time.begin_ns);
  wire.Unsigned(time.duration_ns, kLongest);
  wire.Unsigned(time.recorder_ns, time.duration_ns);
  wire.Unsigned(time.enqueue_ns, kLongest);
  return EventType::kDeviceTime;
}

EventType Transfer(auto& wire, Is<RemarkEvent> auto& remark) {
  wire.Unsigned(remark.call);
  wire.Unsigned(remark.kind);
  wire.Text(remark.subject);
  wire.Text(remark.text);
  return EventType::kRemark;
}

EventType Transfer(auto& wire, Is<Note> auto& note) {
  wire.Unsigned(note.kind);
  wire.Text(note.subject);
  wire.Text(note.message);
  return EventType::kNote;
}

EventType Transfer(auto& wire, Is<Witness> auto& witness) {
  wire.Bytes(&witness.key, sizeof witness.key);
  for (auto* stats : {&witness.interior, &witness.halo}) {
    for (auto* count : {&stats->compared, &stats->unequal, &stats->beyond_tolerance,
                        &stats->non_finite_mismatches, &stats->fill_mismatches}) {
      wire.Unsigned(*count);
    }
    wire.Unsigned(stats->bits_differ);
    for (auto* size : {&stats->max_abs, &stats->max_rel, &stats->max_ulp, &stats->reference_scale,
                       &stats->run_scale, &stats->unequal_scale, &stats->scaled_squares}) {
      wire.Bytes(size, sizeof *size);
    }
  }
  for (auto* size : {&witness.epsilon, &witness.scale, &witness.limit})
    wire.Bytes(size, sizeof *size);
  for (auto* share : {&witness.bad_share, &witness.bad_of_cell, &witness.steady_share})
    wire.Bytes(share, sizeof *share);
  wire.Unsigned(witness.has_noise);
  wire.Text(witness.standing);
  wire.Text(witness.reason);
  return EventType::kWitness;
}

EventType Transfer(auto& wire, Is<CloseEvent> auto& close) {
  wire.Unsigned(close.ending, Last(Ending::kIdle));
  wire.Unsigned(close.data_bytes);
  wire.Unsigned(close.time_ns);
  return EventType::kClose;
}

}  // namespace

void Decode(Decoder& wire, MetaItem& item) {
  wire.Text(item.key);
  Transfer(wire, item.value);
}

void Decode(Decoder& wire, Work& work) { TransferWork(wire, work); }

std::string Preamble() {
  const std::array<uint32_t, 2> version = {kFormatVersion, ~kFormatVersion};
  std::string preamble(kMagic);
  Encoder(preamble).Bytes(version.data(), sizeof version);
  return preamble;
}

template <class Event>
void AppendFrame(std::string& out, const Event& event) {
  const size_t start = out.size();
  // Most events fit, and a string that grows to that size step by step allocates four times.
  constexpr size_t kUsualBytes = 200;
  if (out.capacity() < kUsualBytes) out.reserve(kUsualBytes);
  out.append(kFrameHeaderBytes, '\0');
  Encoder wire(out);
  FrameHeader header{};
  header.type = static_cast<uint16_t>(Transfer(wire, event));
  header.length = static_cast<uint32_t>(out.size() - start - kFrameHeaderBytes);
  header.guard = header.ExpectedGuard();
  header.checksum = Checksum(out.data() + start + kFrameHeaderBytes, header.length, header.type);
  std::memcpy(out.data() + start, &header, sizeof header);
}

template <class Event>
void DecodeEvent(std::string_view payload, Event& event) {
  Decoder wire(payload);
  Transfer(wire, event);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define STAGESCOPE_EVENT(Event)                          \
  template void AppendFrame(std::string&, const Event&); \
  template void DecodeEvent(std::string_view, Event&)
// NOLINTEND(bugprone-macro-parentheses)
STAGESCOPE_EVENT(Origin);
STAGESCOPE_EVENT(StageName);
STAGESCOPE_EVENT(Site);
STAGESCOPE_EVENT(FieldInfo);
STAGESCOPE_EVENT(BeginEvent);
STAGESCOPE_EVENT(CaptureEvent);
STAGESCOPE_EVENT(EndEvent);
STAGESCOPE_EVENT(Note);
STAGESCOPE_EVENT(CloseEvent);
STAGESCOPE_EVENT(ValuesEvent);
STAGESCOPE_EVENT(EntryPoint);
STAGESCOPE_EVENT(BatchEvent);
STAGESCOPE_EVENT(StreamName);
STAGESCOPE_EVENT(DeviceTimeEvent);
STAGESCOPE_EVENT(RemarkEvent);
STAGESCOPE_EVENT(Witness);

}  // namespace stagescope
