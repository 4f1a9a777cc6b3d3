#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <algorithm>
#include <unordered_map>
#include "base/buffer.hpp"
#include "base/meta.hpp"
#include "base/progress.hpp"
#include "base/selector.hpp"
#include "trace/events.hpp"
#include "trace/namesakes.hpp"

// What every format is read into: an index of the calls and fields, with the rest left on disk.
namespace stagescope {

using CallId = uint32_t;
using CaptureId = uint32_t;
inline constexpr uint32_t kNone = ~uint32_t{0};

struct Process {
  Origin origin;
  std::string ordinal = "0";
  Filter filter;
  Ending ending = Ending::kFinished;
  uint64_t closed_ns = 0;
  std::string cut_reason;
  std::vector<Note> notes;
  std::vector<MetaItem> meta;
  std::string command_file;  // See CommandOf.

  [[nodiscard]] bool whole() const {
    return ending != Ending::kCutShort && ending != Ending::kSizeCap;
  }
  // Whether a finding ended it, and not --stop-after.
  [[nodiscard]] bool WasHaltedBy(const Note& note) const {
    const bool goes_on =
        origin.options.contains("keep-going") || origin.options.contains("isolate");
    return ending == Ending::kStopped && note.kind == Note::Kind::kLiveFinding &&
           (!goes_on || !note.subject.empty());
  }
  [[nodiscard]] bool Has(Note::Kind kind) const {
    return std::ranges::count(notes, kind, &Note::kind) > 0;
  }
};

struct Call {
  uint32_t stage = 0;
  CallId parent = kNone;  // The nearest recorded call around it, which always comes earlier.
  uint32_t process = 0;
  uint32_t thread = 0;
  uint32_t site = kNone;
  CallStatus status = CallStatus::kEnded;
  uint64_t number = 0;
};

struct CallDetails {
  uint64_t begin_ns = 0;
  uint64_t end_ns = 0;
  Work work;
  std::vector<MetaItem> meta;
};

struct Capture {
  CallId call = 0;
  uint32_t field = 0;
  Side side = Side::kOutput;
  bool has_values = true;
  // Without a summary, the hash in its details still tells equal arrays within this one trace.
  bool has_summary = false;
  bool replaced = false;       // The program went on with other values.
  CaptureId previous = kNone;  // Of the same call. The trace sets it.
  uint64_t locator = 0;        // For the ArrayStore.
};

struct CaptureDetails {
  Summary summary;
  uint64_t address = 0;  // 0 if it is not known.
  uint64_t time_ns = 0;
  uint64_t duration_ns = 0;
};

// A call on a stream. Its time is on the clock of its process's calls.
struct DeviceTime {
  CallId call = 0;
  uint32_t stream = 0;
  uint64_t begin_ns = 0;
  uint64_t duration_ns = 0;
  uint64_t recorder_ns = 0;
  uint64_t enqueue_ns = 0;
};

struct Remark {
  CallId call = kNone;
  RemarkEvent::Kind kind = RemarkEvent::Kind::kState;
  std::string subject;
  std::string text;
};

// The dense bytes of one array. Thread-safe.
class ArrayReader {
 public:
  virtual ~ArrayReader() = default;
  // Returns the bytes, aligned for the array's type, in `scratch` or elsewhere. Throws Error.
  virtual const std::byte* Read(uint64_t offset, size_t size, Buffer& scratch) const = 0;
  // One for each kChunkBytes, if the format hashes its arrays.
  [[nodiscard]] virtual std::span<const ChunkRef> chunks() const { return {}; }
  // Whether a read of a chunk's size wastes much work.
  [[nodiscard]] virtual bool wants_large_reads() const { return false; }
};

class Trace;
class EventFiles;
struct ArrayView;
class JoinedFields;

class ArrayStore {
 public:
  virtual ~ArrayStore() = default;
  [[nodiscard]] virtual CaptureDetails Describe(const Capture& capture) const = 0;
  [[nodiscard]] virtual std::shared_ptr<const ArrayReader> Open(const Trace& trace,
                                                                const Capture& capture) const = 0;
  // By default, all that Open gives, under the field's shape.
  [[nodiscard]] virtual ArrayView View(const Trace& trace, const Capture& capture) const;
  // Reads every stored byte, and returns a sentence on what that proves. Throws Error.
  virtual std::string Verify(const Trace& trace, Progress& progress) const = 0;
};

// What the names and the order in a trace mean.
enum class Structure : uint8_t {
  kStages,
  kVariables,  // A file of named arrays, none of which is known to come from another.
  kOneArray,   // Its name means nothing either.
};

// Something in a file that could not be read.
struct Skipped {
  std::string name;
  std::string reason;
  bool may_hold_values = true;
  std::string file;  // If it is a whole file, in a directory of arrays.
};

// What a trace has besides its stages, calls and fields. One that is derived from it starts so.
struct TraceOutline {
  std::string path;
  std::string format;
  Structure structure = Structure::kStages;
  std::vector<Skipped> skipped;
  bool is_directory = false;  // Of files of arrays, whose names start those of its fields.
  // Axes of extent 1 mean nothing in a table of text, nor to Serialbox, which pads shapes with
  // them.
  bool pads_shapes = false;
  std::vector<Process> processes;  // By rank.
  std::vector<Site> sites;
  std::shared_ptr<const EventFiles> events;  // Of one of our own traces.
  std::shared_ptr<const std::unordered_map<Hash, Witness, HashHasher>> witnesses;
  // Of a mapped reference: whether a stage of the run, or a field of it, is to be left out.
  std::function<bool(const std::string& path, const std::string* field)> ignores;
};

// Calls are by rank and then in order of entry, a parent first; captures are by rank and then in
// order of capture. It can be read between any two additions, and by any number of threads.
class Trace : public TraceOutline {
 public:
  explicit Trace(TraceOutline outline = {}) : TraceOutline(std::move(outline)) {}

  // Of a file whose record dimension became calls: the same, with that dimension as an axis.
  std::function<Trace()> without_records;
  // Of a trace whose ranks and blocks were joined: where its cells came from.
  std::shared_ptr<const JoinedFields> joined;
  std::vector<StreamName> streams;
  std::vector<DeviceTime> device_times;  // By call.
  std::vector<Remark> remarks;
  std::shared_ptr<const ArrayStore> store;

  // A path that is there already keeps its number.
  uint32_t AddStage(const std::string& stage);
  uint32_t AddField(FieldInfo field);
  // These two throw Error if what they are given cites something that is not there yet.
  CallId AddCall(const Call& call, CallDetails details = {});
  CaptureId AddCapture(Capture capture);
  // With the details of a call of the trace that this one has its outline from.
  CallId AddCallLike(const Call& call, const Trace& source, CallId id);
  void RenameStage(uint32_t stage, const std::string& name);
  void SetStatus(CallId call, CallStatus status) { calls_[call].status = status; }
  // What is changed through these must leave every number as it is.
  FieldInfo& EditField(uint32_t field) {
    namesakes_.Clear();
    return fields_[field];
  }
  Capture& EditCapture(CaptureId capture) { return captures_[capture]; }

  [[nodiscard]] const std::vector<std::string>& stages() const { return stages_; }
  [[nodiscard]] const std::deque<FieldInfo>& fields() const { return fields_; }
  [[nodiscard]] const std::vector<Call>& calls() const { return calls_; }
  [[nodiscard]] const std::vector<Capture>& captures() const { return captures_; }

  // These five may read an event from disk, and throw Error.
  [[nodiscard]] uint64_t BeginNs(CallId call) const;
  [[nodiscard]] uint64_t EndNs(CallId call) const;  // 0 for a call that is open.
  [[nodiscard]] Work WorkOf(CallId call) const;
  [[nodiscard]] std::vector<MetaItem> MetaOf(CallId call) const;
  [[nodiscard]] CaptureDetails DetailsOf(CaptureId capture) const {
    return store->Describe(captures_[capture]);
  }
  [[nodiscard]] CallDetails CallDetailsOf(CallId call) const {
    return {BeginNs(call), EndNs(call), WorkOf(call), MetaOf(call)};
  }

  [[nodiscard]] const std::string& PathOf(CallId call) const { return stages_[calls_[call].stage]; }
  [[nodiscard]] const Process& ProcessOf(CallId call) const {
    return processes[calls_[call].process];
  }
  // Null unless the call was timed on a stream.
  [[nodiscard]] const DeviceTime* DeviceTimeOf(CallId call) const;
  [[nodiscard]] uint32_t RankOf(CallId call) const { return ProcessOf(call).origin.rank; }
  [[nodiscard]] bool HasCaptures(CallId call) const { return last_captures_[call] != kNone; }
  [[nodiscard]] std::vector<CaptureId> CapturesOf(CallId call) const;
  [[nodiscard]] bool IsWide(CallId call) const { return HasMoreCaptures(call, kWideCall); }
  // At least the captures that have this name in any case, or this address.
  [[nodiscard]] std::vector<CaptureId> CapturesLike(CallId call, std::string_view name,
                                                    uint64_t address = 0) const;
  // All of its call; but of a wide call, those like `capture`, a few before it and the last few.
  [[nodiscard]] std::vector<CaptureId> CapturesBeside(CaptureId capture) const;
  [[nodiscard]] CallId CallOf(CaptureId capture) const { return captures_[capture].call; }
  [[nodiscard]] Side SideOf(CaptureId capture) const { return captures_[capture].side; }
  [[nodiscard]] const FieldInfo& FieldOf(CaptureId capture) const {
    return fields_[captures_[capture].field];
  }

  [[nodiscard]] bool KeptBy(const Filter& filter, CallId call) const;
  [[nodiscard]] std::vector<std::string> FieldNames() const;
  [[nodiscard]] bool has_several_ranks() const {
    return processes.back().origin.rank > 0 || processes.front().origin.rank_count > 1;
  }
  // "ranks 2, 5 of 8", of those that left no file though no filter drops them; else nothing.
  [[nodiscard]] std::string MissingRanks(const Filter& wanted = {}) const;
  // No rank is missing, and no process is cut short.
  [[nodiscard]] bool IsWhole() const;
  [[nodiscard]] bool RecordedWith(std::string_view option) const {
    return processes.front().origin.options.contains(option);
  }

  [[nodiscard]] bool IsPartial() const {
    return processes.front().filter.text() != FilterText{} || RecordedWith("stop-after");
  }
  // Whether the stage ran on several threads or processes of a rank, so that a number does not
  // single out one of its calls from run to run.
  [[nodiscard]] bool IsConcurrent(uint32_t stage) const { return latest_calls_[stage].second; }
  // The call's meta values and those of the calls around it, the innermost of each key.
  [[nodiscard]] std::vector<MetaItem> InheritedMeta(CallId call) const;
  // A name for the call that holds in another run too.
  [[nodiscard]] CallSelector SelectorOf(CallId call) const;
  // The first call that the selector names. Throws Error, with the nearest names.
  [[nodiscard]] CallId Select(const CallSelector& selector) const;
  // The call's output of that name, else its input. Throws Error, with the nearest names.
  [[nodiscard]] CaptureId SelectField(CallId call, const std::string& name, bool input_only) const;

 private:
  friend class CallTable;  // It has events in any order, and sorts them.

  // The times of a call; or, with kOnDisk, the positions of its Begin and End events.
  struct Ends {
    uint64_t begin = 0;
    uint64_t end = 0;
  };
  static constexpr uint64_t kOnDisk = uint64_t{1} << 63U;
  struct Held {
    uint32_t first_meta = 0;
    uint32_t meta_count = 0;
    uint32_t work = 0;
  };

  [[nodiscard]] bool HasMoreCaptures(CallId call, size_t than) const;
  CallId Append(const Call& call, Ends ends);
  void HoldEnd(CallId call, uint64_t end_ns, const Work& work);
  // Each list has the old numbers in their new order.
  void Rearrange(const std::vector<CallId>& calls, const std::vector<CaptureId>& captures);

  std::vector<std::string> stages_;
  std::unordered_map<std::string, uint32_t> stage_numbers_;
  std::vector<std::pair<CallId, bool>> latest_calls_;  // By stage, with whether it is concurrent.
  std::deque<FieldInfo> fields_;
  std::vector<Call> calls_;
  std::vector<Ends> ends_;
  std::vector<CaptureId> last_captures_;
  std::vector<Capture> captures_;
  mutable NamesakeIndex namesakes_;
  // The details that are not on disk. `held_` is by call, and ends at the last that needs it.
  std::vector<Held> held_;
  std::vector<MetaItem> meta_;
  std::vector<Work> work_ = {Work{}};
};

}  // namespace stagescope
