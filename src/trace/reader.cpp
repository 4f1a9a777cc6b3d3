#include "trace/reader.hpp"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include <unistd.h>
#include "base/text.hpp"
#include "trace/call_table.hpp"
#include "trace/chunk_store.hpp"
#include "trace/device_events.hpp"
#include "trace/directory.hpp"
#include "trace/event_stream.hpp"

namespace stagescope {
namespace {

constexpr const char* kNeverClosed =
    "the program crashed, was killed, could not write or is still running";

// The launcher kills the other ranks of a job when one stops on purpose.
void SettleRanks(Trace& trace) {
  const auto stopped = std::ranges::find(trace.processes, Ending::kStopped, &Process::ending);
  for (Process& process : trace.processes) {
    if (process.whole() || (process.origin.rank_count < 2 && process.origin.rank == 0)) continue;
    if (stopped != trace.processes.end() && stopped->origin.rank != process.origin.rank &&
        process.cut_reason == kNeverClosed) {
      process.ending = Ending::kStopped;
      process.cut_reason.clear();
    } else {
      process.cut_reason =
          "on rank " + std::to_string(process.origin.rank) + ", " + process.cut_reason;
    }
  }
}

void RequireCountsFit(const Summary& summary, uint64_t cells) {
  WideInteger counted = summary.fill_cells;
  for (const Summary::SpecialCells& kind : summary.special) counted += kind.count;
  if (counted > cells) throw DamageError("a summary counts more cells than its field has");
}

// What the processes of a trace are read into. A definition is kept once.
struct Reading {
  Trace trace;
  CallTable calls{trace};
  std::shared_ptr<EventFiles> events = std::make_shared<EventFiles>();
  std::shared_ptr<ChunkStore> store = std::make_shared<ChunkStore>(events);
  std::unordered_map<Hash, Witness, HashHasher> witnesses;
  std::unordered_map<std::string, uint32_t> stages;
  std::unordered_map<std::string, uint32_t> sites;
  std::unordered_map<std::string, uint32_t> fields;
};

// Adds one process's events to a trace.
class ProcessReader {
 public:
  ProcessReader(Reading& reading, const std::string& stem, ReadDepth depth)
      : reading_(reading),
        trace_(reading.trace),
        calls_(reading.calls),
        process_(trace_.processes.back()),
        depth_(depth),
        stream_(stem + std::string(kEventsSuffix)),
        start_(reading.events->Add(stem + std::string(kEventsSuffix), stream_.size())),
        data_{stem + std::string(kDataSuffix)} {
    process_.command_file = stem + std::string(kCommandSuffix);
    // Measured after the events file, so a growing trace has all the data that its events cite.
    std::error_code error;
    data_size_ = std::filesystem::file_size(data_.path, error);
    if (error) data_size_ = 0;
    data_missing_ = static_cast<bool>(error);
  }

  void Read() {
    process_.ending = Ending::kCutShort;
    std::optional<CloseEvent> close;
    bool has_header = false;
    while (const auto frame = stream_.Next()) {
      if (frame->Is(EventType::kHeader) == has_header) stream_.Damaged("the header is misplaced");
      if (close && close->ending != Ending::kIdle) stream_.Damaged("events follow the last one");
      has_header = true;
      close.reset();
      if (frame->Is(EventType::kClose)) stream_.Decode(*frame, close.emplace());
      if (!Take(*frame)) break;
    }
    device_events_.Finish(calls_);
    calls_.FinishProcess();
    if (!close && !in_flight_.message.empty()) process_.notes.push_back(in_flight_);
    AttachLateValues();
    if (data_missing_ || data_cut_ || (close && close->data_bytes > data_size_)) {
      process_.cut_reason =
          Quoted(data_.path) + (data_missing_ ? " is missing" : " has lost its end");
    } else if (stream_.has_partial_frame()) {
      process_.cut_reason = "it ends inside an event";
    } else if (!close) {
      process_.cut_reason = kNeverClosed;
    } else {
      process_.ending = close->ending;
      process_.closed_ns = close->time_ns;
      if (close->ending == Ending::kSizeCap) process_.cut_reason = "it reached --max-size";
      if (close->ending != Ending::kIdle) data_.closed_size = close->data_bytes;
    }
    reading_.store->data_files.push_back(std::move(data_));
  }

 private:
  // False if nothing after this frame can be used.
  bool Take(const EventStream::Frame& frame) {
    if (frame.Is(EventType::kHeader)) TakeHeader(frame);
    if (frame.Is(EventType::kNote)) TakeNote(frame);
    if (frame.Is(EventType::kStage)) {
      Define<StageName>(frame, reading_.stages, stages_,
                        [&](StageName& stage) { return trace_.AddStage(stage.path); });
    }
    if (depth_ == ReadDepth::kOutline) return true;
    if (frame.Is(EventType::kSite)) {
      Define<Site>(frame, reading_.sites, sites_, [&](Site& site) {
        trace_.sites.push_back(std::move(site));
        return static_cast<uint32_t>(trace_.sites.size() - 1);
      });
    }
    if (frame.Is(EventType::kField)) {
      Define<FieldInfo>(frame, reading_.fields, fields_, [&](FieldInfo& field) {
        if (const auto fault = field.Fault()) stream_.Damaged("a field is malformed: " + *fault);
        return trace_.AddField(std::move(field));
      });
    }
    if (frame.Is(EventType::kEntry)) stream_.Decode(frame, entries_.emplace_back());
    try {
      TakeCalls(frame);
      device_events_.Take(frame);
      if (frame.Is(EventType::kCapture)) TakeCapture(frame);
    } catch (const DamageError& error) {
      stream_.Damaged(std::string("an event is malformed: ") + error.what());
    }
    if (frame.Is(EventType::kValues)) TakeValues(frame);
    if (frame.Is(EventType::kWitness)) {
      Witness witness;
      stream_.Decode(frame, witness);
      reading_.witnesses[witness.key] = witness;
    }
    return !data_cut_;
  }

  void TakeNote(const EventStream::Frame& frame) {
    Note note;
    stream_.Decode(frame, note);
    if (note.kind == Note::Kind::kInFlight) {
      in_flight_ = std::move(note);
    } else {
      process_.notes.push_back(std::move(note));
    }
  }

  void TakeHeader(const EventStream::Frame& frame) {
    const uint32_t rank = process_.origin.rank;
    stream_.Decode(frame, process_.origin);
    if (process_.origin.rank != rank) {
      stream_.Damaged("its name and its header give different ranks");
    }
    trace_.pads_shapes = process_.origin.options.contains(kPadsShapesOption);
    process_.filter = Filter(FilterTextOf(process_.origin.options));
    if (depth_ == ReadDepth::kEverything) calls_.Reserve(stream_.size(), process_.origin.level);
  }

  template <class Definition, class Keep>
  void Define(const EventStream::Frame& frame, std::unordered_map<std::string, uint32_t>& known,
              std::vector<uint32_t>& numbering, Keep keep) {
    const auto [entry, is_new] = known.try_emplace(std::string(frame.payload));
    if (is_new) {
      Definition definition;
      stream_.Decode(frame, definition);
      entry->second = keep(definition);
    }
    numbering.push_back(entry->second);
  }

  static uint32_t Defined(const std::vector<uint32_t>& numbering, uint32_t number) {
    if (number >= numbering.size()) throw DamageError("it cites a definition that is not there");
    return numbering[number];
  }

  void TakeCall(Record record, std::optional<uint64_t> position) {
    if (record == Record::kEnd) {
      calls_.End(end_, position);
      return;
    }
    begin_.stage = Defined(stages_, begin_.stage);
    begin_.site = Defined(sites_, begin_.site);
    calls_.Begin(begin_, position);
  }

  void TakeBatch(std::string_view payload) {
    BatchEvent batch;
    DecodeEvent(payload, batch);
    BatchDecoder& decoder = decoders_.try_emplace(batch.thread, batch.thread).first->second;
    for (Decoder wire(batch.records); !wire.empty();) {
      TakeCall(decoder.Next(wire, entries_, begin_, end_), std::nullopt);
    }
  }

  void TakeCalls(const EventStream::Frame& frame) {
    if (frame.Is(EventType::kBatch)) TakeBatch(frame.payload);
    if (frame.Is(EventType::kBegin)) {
      DecodeEvent(frame.payload, begin_);
      TakeCall(Record::kBegin, start_ + stream_.latest());
    }
    if (frame.Is(EventType::kEnd)) {
      DecodeEvent(frame.payload, end_);
      TakeCall(Record::kEnd, start_ + stream_.latest());
    }
  }

  void TakeCapture(const EventStream::Frame& frame) {
    DecodeEvent(frame.payload, capture_);
    const CallId call = calls_.Find(capture_.call);
    if (call == kNone || trace_.calls()[call].status != CallStatus::kOpen) {
      throw DamageError("a field belongs to no open call");
    }
    const uint32_t field = Defined(fields_, capture_.field);
    const uint64_t bytes = trace_.fields()[field].bytes();
    const bool has_values = capture_.chunks.size() == ChunkCount(bytes);
    if (!has_values && !capture_.chunks.empty()) throw DamageError("a field lacks some chunks");
    RequireCountsFit(capture_.summary, trace_.fields()[field].cells());
    if (LacksData(capture_.chunks, bytes)) return;
    calls_.Add({.call = call,
                .field = field,
                .side = capture_.side,
                .has_values = has_values,
                .has_summary = true,
                .replaced = capture_.replacement.has_value(),
                .locator = start_ + stream_.latest()},
               capture_.time_ns);
  }

  bool LacksData(std::span<const ChunkRef> chunks, uint64_t bytes) {
    for (size_t i = 0; i < chunks.size(); ++i) {
      const size_t size = StoredSize(chunks[i], ChunkSize(bytes, i));
      data_cut_ =
          data_cut_ || chunks[i].offset + size + ((0 - size) % kChunkAlignment) > data_size_;
    }
    return data_cut_;
  }

  void TakeValues(const EventStream::Frame& frame) {
    ValuesEvent values;
    stream_.Decode(frame, values);
    std::vector<Hash> hashes;
    hashes.reserve(values.chunks.size());
    for (const ChunkRef& chunk : values.chunks) hashes.push_back(chunk.hash);
    data_.late_values[HashBytes(hashes.data(), hashes.size() * sizeof(Hash))] = values.chunks;
  }

  void AttachLateValues() {
    for (auto id = first_capture_; !data_.late_values.empty() && id < trace_.captures().size();
         ++id) {
      const auto found = data_.late_values.find(trace_.DetailsOf(id).summary.hash);
      if (trace_.captures()[id].has_values || found == data_.late_values.end()) continue;
      const uint64_t bytes = trace_.FieldOf(id).bytes();
      if (found->second.size() != ChunkCount(bytes))
        stream_.Damaged("a field lacks some of its chunks");
      trace_.EditCapture(id).has_values = !LacksData(found->second, bytes);
    }
  }

  Reading& reading_;
  Trace& trace_;
  CallTable& calls_;
  Process& process_;
  ReadDepth depth_;
  EventStream stream_;
  uint64_t start_;
  ChunkStore::DataFile data_;
  uint64_t data_size_ = 0;
  bool data_missing_ = false;
  bool data_cut_ = false;
  std::vector<uint32_t> stages_;
  std::vector<uint32_t> sites_;
  std::vector<uint32_t> fields_;
  std::vector<EntryPoint> entries_;
  std::unordered_map<uint32_t, BatchDecoder> decoders_;
  DeviceEvents device_events_{trace_};
  Note in_flight_;
  CaptureId first_capture_ = static_cast<CaptureId>(trace_.captures().size());
  BeginEvent begin_;
  EndEvent end_;
  CaptureEvent capture_;
};

}  // namespace

bool IsNativeTrace(const std::string& directory) {
  std::error_code error;
  return std::filesystem::is_directory(directory, error) && !ListTrace(directory).processes.empty();
}

std::vector<std::string> CommandOf(const Process& process) {
  if (access(process.command_file.c_str(), R_OK) != 0) return process.origin.command;
  return NullTerminatedWords(File::OpenForReading(process.command_file).ReadAll());
}

Trace ReadNativeTrace(const std::string& directory, ReadDepth depth,
                      std::optional<uint32_t> only_rank) {
  Reading reading;
  Trace& trace = reading.trace;
  trace.path = directory;
  trace.format = "Stagescope trace, format " + std::to_string(kFormatVersion);
  trace.events = reading.events;
  trace.store = reading.store;
  std::string run;
  for (const ProcessName& name : ListTrace(directory, only_rank).processes) {
    if (run.empty()) run = name.run;
    if (name.run != run) {
      throw Error(Quoted(directory) + " holds the files of two runs, " + run + "-* and " +
                  name.run + "-*. Move each run to a directory of its own");
    }
    const std::string stem = (std::filesystem::path(directory) / name.Stem()).native();
    if (!std::filesystem::exists(stem + std::string(kEventsSuffix))) {
      throw DamageError(Quoted(stem + std::string(kEventsSuffix)) +
                        " is missing. Copy the whole trace, or record the run again");
    }
    Process& process = trace.processes.emplace_back();
    process.origin.rank = name.rank;
    process.ordinal = name.OrdinalText();
    ProcessReader(reading, stem, depth).Read();
  }
  SettleRanks(trace);
  reading.calls.FinishTrace();
  trace.witnesses =
      std::make_shared<const decltype(reading.witnesses)>(std::move(reading.witnesses));
  return std::move(trace);
}

}  // namespace stagescope
