#include "trace/reader.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <unordered_map>

#include "base/limits.hpp"
#include "base/reserve.hpp"
#include "base/text.hpp"
#include "trace/chunk_store.hpp"
#include "trace/directory.hpp"
#include "trace/event_stream.hpp"

namespace stagescope {
namespace {

// The definitions of all processes, each kept once.
struct Definitions {
  std::unordered_map<std::string, uint32_t> stages;
  std::unordered_map<std::string, uint32_t> sites;
  std::unordered_map<std::string, uint32_t> fields;
};

// Adds one process's events to a trace.
class ProcessReader {
 public:
  ProcessReader(Trace& trace, ChunkStore& store, Definitions& definitions, const std::string& stem,
                ReadDepth depth)
      : trace_(trace),
        store_(store),
        definitions_(definitions),
        process_(trace.processes.back()),
        depth_(depth),
        stream_(stem + std::string(kEventsSuffix)),
        data_{stem + std::string(kDataSuffix), std::nullopt} {
    // Measured after the events file, so a growing trace has all the data that its events cite.
    std::error_code error;
    data_size_ = std::filesystem::file_size(data_.path, error);
    if (error) data_size_ = 0;
    data_missing_ = static_cast<bool>(error);
  }

  void Read() {
    if (depth_ == ReadDepth::kEverything) Reserve();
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
    LinkCalls();
    AttachLateValues();
    if (data_missing_ || data_cut_ || (close && close->data_bytes > data_size_)) {
      process_.cut_reason =
          Quoted(data_.path) + (data_missing_ ? " is missing" : " has lost its end");
    } else if (stream_.has_partial_frame()) {
      process_.cut_reason = "it ends inside an event";
    } else if (!close) {
      process_.cut_reason = "the program crashed, was killed, could not write or is still running";
    } else {
      process_.ending = close->ending;
      if (close->ending == Ending::kSizeCap) process_.cut_reason = "it reached --max-size";
      if (close->ending != Ending::kIdle) data_.closed_size = close->data_bytes;
    }
    store_.data_files.push_back(data_);
  }

 private:
  void Reserve() {
    constexpr uint64_t kSmallestCallBytes = 40;
    constexpr uint64_t kSmallestCaptureBytes = 60;
    const uint64_t calls = stream_.size() / kSmallestCallBytes;
    ReserveLarge(trace_.calls, calls);
    ReserveLarge(trace_.meta, calls);
    ReserveLarge(ids_, calls);
    ReserveLarge(trace_.captures, stream_.size() / kSmallestCaptureBytes);
  }

  // False if nothing after this frame can be used.
  bool Take(const EventStream::Frame& frame) {
    if (frame.Is(EventType::kHeader)) TakeHeader(frame);
    if (frame.Is(EventType::kNote)) stream_.Decode(frame, process_.notes.emplace_back());
    if (frame.Is(EventType::kStage)) {
      Define<StageName>(frame, definitions_.stages, stages_,
                        [&](StageName& stage) { trace_.stages.push_back(std::move(stage.path)); });
    }
    if (depth_ == ReadDepth::kOutline) return true;
    if (frame.Is(EventType::kSite)) {
      Define<Site>(frame, definitions_.sites, sites_,
                   [&](Site& site) { trace_.sites.push_back(std::move(site)); });
    }
    if (frame.Is(EventType::kField)) {
      Define<FieldInfo>(frame, definitions_.fields, fields_, [&](FieldInfo& field) {
        if (const auto fault = field.Fault()) stream_.Damaged("a field is malformed: " + *fault);
        trace_.fields.push_back(std::move(field));
      });
    }
    if (frame.Is(EventType::kBegin)) TakeBegin(frame);
    if (frame.Is(EventType::kEnd)) TakeEnd(frame);
    if (frame.Is(EventType::kCapture)) TakeCapture(frame);
    if (frame.Is(EventType::kValues)) TakeValues(frame);
    return !data_cut_;
  }

  void TakeHeader(const EventStream::Frame& frame) {
    const uint32_t rank = process_.origin.rank;
    stream_.Decode(frame, process_.origin);
    if (process_.origin.rank != rank) {
      stream_.Damaged("its name and its header give different ranks");
    }
    trace_.pads_shapes = process_.origin.options.contains(kPadsShapesOption);
    process_.filter = Filter(FilterTextOf(process_.origin.options));
  }

  template <class Definition, class Keep>
  void Define(const EventStream::Frame& frame, std::unordered_map<std::string, uint32_t>& known,
              std::vector<uint32_t>& numbering, Keep keep) {
    const auto [entry, is_new] =
        known.try_emplace(std::string(frame.payload), static_cast<uint32_t>(known.size()));
    numbering.push_back(entry->second);
    if (!is_new) return;
    Definition definition;
    stream_.Decode(frame, definition);
    keep(definition);
  }

  [[nodiscard]] uint32_t Defined(const std::vector<uint32_t>& numbering, uint32_t number) const {
    if (number >= numbering.size()) {
      stream_.Damaged("an event cites a definition that is not there");
    }
    return numbering[number];
  }

  void TakeBegin(const EventStream::Frame& frame) {
    stream_.Decode(frame, begin_);
    const auto id = static_cast<CallId>(trace_.calls.size());
    if (begin_.meta.size() > kMaxMetaValues || begin_.parent >= begin_.call ||
        !open_.emplace(begin_.call, id).second) {
      stream_.Damaged("a call is malformed");
    }
    trace_.AddCall({.stage = Defined(stages_, begin_.stage),
                    .process = static_cast<uint32_t>(trace_.processes.size() - 1),
                    .thread = begin_.thread,
                    .site = Defined(sites_, begin_.site),
                    .status = CallStatus::kOpen,
                    .number = begin_.number,
                    .begin_ns = begin_.time_ns},
                   begin_.meta);
    ids_.push_back({begin_.call, begin_.parent, id});
  }

  void TakeEnd(const EventStream::Frame& frame) {
    EndEvent end;
    stream_.Decode(frame, end);
    if (!ApplyEnd(end)) early_ends_.push_back(end);
  }

  bool ApplyEnd(const EndEvent& end) {
    const auto open = open_.find(end.call);
    if (open == open_.end()) return false;
    trace_.calls[open->second].status = end.status;
    trace_.calls[open->second].end_ns = end.time_ns;
    open_.erase(open);
    return true;
  }

  void TakeCapture(const EventStream::Frame& frame) {
    stream_.Decode(frame, capture_);
    const auto open = open_.find(capture_.call);
    if (open == open_.end()) stream_.Damaged("a field belongs to no open call");
    const uint32_t field = Defined(fields_, capture_.field);
    const uint64_t bytes = trace_.fields[field].bytes();
    const bool has_values = capture_.chunks.size() == ChunkCount(bytes);
    if (!has_values && !capture_.chunks.empty()) {
      stream_.Damaged("a field lacks some of its chunks");
    }
    if (LacksData(capture_.chunks, bytes)) return;
    trace_.captures.push_back({.call = open->second,
                               .field = field,
                               .side = capture_.side,
                               .has_values = has_values,
                               .has_summary = true,
                               .replaced = capture_.replacement.has_value(),
                               .summary = capture_.summary,
                               .address = capture_.address,
                               .time_ns = capture_.time_ns,
                               .duration_ns = capture_.duration_ns,
                               .locator = store_.chunks.size()});
    store_.chunks.insert(store_.chunks.end(), capture_.chunks.begin(), capture_.chunks.end());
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
    late_values_[HashBytes(hashes.data(), hashes.size() * sizeof(Hash))] = {store_.chunks.size(),
                                                                            hashes.size()};
    store_.chunks.insert(store_.chunks.end(), values.chunks.begin(), values.chunks.end());
  }

  void AttachLateValues() {
    if (late_values_.empty()) return;
    for (Capture& capture : std::span(trace_.captures).subspan(first_capture_)) {
      const auto found = late_values_.find(capture.summary.hash);
      if (capture.has_values || found == late_values_.end()) continue;
      const auto [first, count] = found->second;
      const uint64_t bytes = trace_.fields[capture.field].bytes();
      if (count != ChunkCount(bytes)) stream_.Damaged("a field lacks some of its chunks");
      capture.has_values = !LacksData(std::span(store_.chunks).subspan(first, count), bytes);
      capture.locator = first;
    }
  }

  // Threads buffer their events at level `time`, so a parent or an entry may come late in the file.
  void LinkCalls() {
    for (const EndEvent& end : early_ends_) ApplyEnd(end);
    if (!std::ranges::is_sorted(ids_, {}, &Ids::call)) std::ranges::sort(ids_, {}, &Ids::call);
    for (const Ids& ids : ids_) {
      const auto parent = std::ranges::lower_bound(ids_, ids.parent, {}, &Ids::call);
      if (parent->call != ids.parent) continue;
      Call& call = trace_.calls[ids.position];
      call.parent = parent->position;
      // Sorting by time then keeps a parent first, whatever the clocks said.
      call.begin_ns = std::max(call.begin_ns, trace_.calls[call.parent].begin_ns + 1);
    }
  }

  struct Ids {
    uint64_t call;
    uint64_t parent;
    CallId position;
  };

  Trace& trace_;
  ChunkStore& store_;
  Definitions& definitions_;
  Process& process_;
  ReadDepth depth_;
  EventStream stream_;
  ChunkStore::DataFile data_;
  uint64_t data_size_ = 0;
  bool data_missing_ = false;
  bool data_cut_ = false;
  std::vector<uint32_t> stages_;
  std::vector<uint32_t> sites_;
  std::vector<uint32_t> fields_;
  std::unordered_map<uint64_t, CallId> open_;
  std::vector<Ids> ids_;
  std::vector<EndEvent> early_ends_;
  size_t first_capture_ = trace_.captures.size();
  // The first of their chunks, and how many there are.
  std::unordered_map<Hash, std::pair<size_t, size_t>, HashHasher> late_values_;
  BeginEvent begin_;
  CaptureEvent capture_;
};

// The processes of a rank share a host, and so a clock, which interleaves them.
void SortByTime(Trace& trace) {
  const auto moment = [&](uint32_t process, uint64_t time_ns) {
    const Origin& origin = trace.processes[process].origin;
    return std::pair(origin.rank, origin.started_clock_ns + time_ns);
  };
  const auto entry = [&](const Call& call) { return moment(call.process, call.begin_ns); };
  if (!std::ranges::is_sorted(trace.calls, {}, entry)) {
    std::vector<CallId> order(trace.calls.size());
    std::iota(order.begin(), order.end(), CallId{0});
    std::ranges::stable_sort(order, {}, [&](CallId id) { return entry(trace.calls[id]); });
    std::vector<CallId> position(order.size());
    for (CallId i = 0; i < order.size(); ++i) position[order[i]] = i;
    std::vector<Call> sorted;
    sorted.reserve(order.size());
    for (const CallId id : order) {
      Call& call = sorted.emplace_back(trace.calls[id]);
      if (call.parent != kNone) call.parent = position[call.parent];
    }
    trace.calls = std::move(sorted);
    for (Capture& capture : trace.captures) capture.call = position[capture.call];
  }
  const auto captured = [&](const Capture& capture) {
    return moment(trace.calls[capture.call].process, capture.time_ns);
  };
  if (!std::ranges::is_sorted(trace.captures, {}, captured)) {
    std::ranges::stable_sort(trace.captures, {}, captured);
  }
}

}  // namespace

bool IsNativeTrace(const std::string& directory) {
  std::error_code error;
  return std::filesystem::is_directory(directory, error) && !ListTrace(directory).processes.empty();
}

Trace ReadNativeTrace(const std::string& directory, ReadDepth depth,
                      std::optional<uint32_t> only_rank) {
  Trace trace;
  trace.path = directory;
  trace.format = "Stagescope trace, format " + std::to_string(kFormatVersion);
  const auto store = std::make_shared<ChunkStore>();
  Definitions definitions;
  const std::vector<ProcessName> names = ListTrace(directory).processes;
  for (const ProcessName& name : names) {
    if (name.run != names.front().run) {
      throw Error(Quoted(directory) + " holds the files of two runs, " + names.front().run +
                  "-* and " + name.run + "-*. Move each run to a directory of its own");
    }
    if (only_rank.value_or(name.rank) != name.rank) continue;
    const std::string stem = (std::filesystem::path(directory) / name.Stem()).native();
    if (!std::filesystem::exists(stem + std::string(kEventsSuffix))) {
      throw DamageError(Quoted(stem + std::string(kEventsSuffix)) +
                        " is missing. Copy the whole trace, or record the run again");
    }
    Process& process = trace.processes.emplace_back();
    process.origin.rank = name.rank;
    process.ordinal = name.OrdinalText();
    ProcessReader(trace, *store, definitions, stem, depth).Read();
  }
  SortByTime(trace);
  trace.store = store;
  trace.Finish();
  return trace;
}

}  // namespace stagescope
