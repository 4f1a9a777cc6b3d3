#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "base/meta.hpp"
#include "base/progress.hpp"
#include "base/selector.hpp"
#include "trace/events.hpp"

// What every format is read into: the calls and fields in memory, and the arrays left on disk.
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

  [[nodiscard]] bool whole() const {
    return ending != Ending::kCutShort && ending != Ending::kSizeCap;
  }
};

struct Call {
  uint32_t stage = 0;
  CallId parent = kNone;  // The nearest recorded call around it, which always comes earlier.
  uint32_t process = 0;
  uint32_t thread = 0;
  uint32_t site = kNone;
  CallStatus status = CallStatus::kEnded;
  uint8_t meta_count = 0;
  uint32_t first_meta = 0;
  uint32_t work = 0;  // In Trace::work.
  uint64_t number = 0;
  uint64_t begin_ns = 0;
  uint64_t end_ns = 0;
};

struct Capture {
  CallId call = 0;
  uint32_t field = 0;
  Side side = Side::kOutput;
  bool has_values = true;
  // Without a summary, `summary.hash` still tells equal arrays within this one trace.
  bool has_summary = false;
  bool replaced = false;  // The program went on with other values.
  Summary summary;
  uint64_t address = 0;  // 0 if it is not known.
  uint64_t time_ns = 0;
  uint64_t duration_ns = 0;
  uint64_t locator = 0;  // For the ArrayStore.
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

struct Trace;
struct ArrayView;
class JoinedFields;

class ArrayStore {
 public:
  virtual ~ArrayStore() = default;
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
};

struct Trace {
  std::string path;
  std::string format;
  Structure structure = Structure::kStages;
  std::vector<Skipped> skipped;
  // Of a file whose record dimension became calls: the same, with that dimension as an axis.
  std::function<Trace()> without_records;
  // Of a trace whose ranks and blocks were joined: where its cells came from.
  std::shared_ptr<const JoinedFields> joined;
  // Serialbox pads shapes with 1s and has no scalars, so such axes mean nothing there.
  bool pads_shapes = false;
  std::vector<Process> processes;
  std::vector<std::string> stages;
  std::vector<Site> sites;
  std::deque<FieldInfo> fields;
  std::vector<MetaItem> meta;
  std::vector<Work> work = {Work{}};
  std::vector<Call> calls;        // By rank, then in order of entry.
  std::vector<Capture> captures;  // By rank, then in order of capture.
  std::vector<StreamName> streams;
  std::vector<DeviceTime> device_times;  // By call.
  std::vector<Remark> remarks;
  std::shared_ptr<const ArrayStore> store;

  // Of a mapped reference: whether a stage of the run, or a field of it, is to be left out.
  std::function<bool(const std::string& path, const std::string* field)> ignores;

  // Appends a call, and moves its meta values to where it says they are.
  CallId AddCall(Call call, std::span<MetaItem> its_meta);
  // What a trace that is derived from this one starts with: no stages, calls or fields.
  [[nodiscard]] Trace Outline() const;
  // Builds the indices below. A reader calls it last.
  void Finish();

  [[nodiscard]] const std::string& PathOf(CallId call) const { return stages[calls[call].stage]; }
  [[nodiscard]] const Process& ProcessOf(CallId call) const {
    return processes[calls[call].process];
  }
  [[nodiscard]] const Work& WorkOf(CallId call) const { return work[calls[call].work]; }
  // Null unless the call was timed on a stream.
  [[nodiscard]] const DeviceTime* DeviceTimeOf(CallId call) const;
  [[nodiscard]] uint32_t RankOf(CallId call) const { return ProcessOf(call).origin.rank; }
  [[nodiscard]] std::span<const MetaItem> MetaOf(CallId call) const {
    return std::span(meta).subspan(calls[call].first_meta, calls[call].meta_count);
  }
  [[nodiscard]] std::span<const CaptureId> CapturesOf(CallId call) const {
    return std::span(by_call_).subspan(starts_[call], starts_[call + 1] - starts_[call]);
  }
  [[nodiscard]] const FieldInfo& FieldOf(CaptureId capture) const {
    return fields[captures[capture].field];
  }
  [[nodiscard]] bool KeptBy(const Filter& filter, CallId call) const;
  [[nodiscard]] std::vector<std::string> FieldNames() const;
  [[nodiscard]] bool has_several_ranks() const { return several_ranks_; }
  // "ranks 2, 5 of 8", of those that left no file though no filter drops them; else nothing.
  [[nodiscard]] std::string MissingRanks() const;
  // No rank is missing, and no process is cut short.
  [[nodiscard]] bool IsWhole() const;
  [[nodiscard]] bool RecordedWith(std::string_view option) const {
    return processes.front().origin.options.contains(option);
  }

  // Whether the stage ran on several threads or processes of a rank, so that a number does not
  // single out one of its calls from run to run.
  [[nodiscard]] bool IsConcurrent(uint32_t stage) const { return concurrent_[stage]; }
  // The call's meta values and those of the calls around it, the innermost of each key.
  [[nodiscard]] std::vector<MetaItem> InheritedMeta(CallId call) const;
  // A name for the call that holds in another run too.
  [[nodiscard]] CallSelector SelectorOf(CallId call) const;
  // The first call that the selector names. Throws Error, with the nearest names.
  [[nodiscard]] CallId Select(const CallSelector& selector) const;
  // The call's output of that name, else its input. Throws Error, with the nearest names.
  [[nodiscard]] CaptureId SelectField(CallId call, const std::string& name, bool input_only) const;

 private:
  std::vector<CaptureId> by_call_;
  std::vector<uint32_t> starts_;
  std::vector<bool> concurrent_;
  bool several_ranks_ = false;
};

}  // namespace stagescope
