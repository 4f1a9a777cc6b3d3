#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/meta.hpp"
#include "kernels/error_stats.hpp"
#include "trace/field.hpp"
#include "trace/settings.hpp"
#include "trace/work.hpp"

// The events of a trace, as docs/trace-format.md specifies them.
namespace stagescope {

inline constexpr std::string_view kMagic = "STGSCOPE";
inline constexpr uint32_t kFormatVersion = 1;
inline constexpr size_t kPreambleBytes = 16;
inline constexpr size_t kFrameHeaderBytes = 12;
inline constexpr size_t kChunkAlignment = 64;

enum class EventType : uint8_t {
  kHeader = 1,
  kStage,
  kSite,
  kField,
  kBegin,
  kCapture,
  kEnd,
  kNote,
  kClose,
  kValues,
  kEntry,
  kBatch,
  kStream,
  kDeviceTime,
  kRemark,
  kWitness,
};

// In the options of a trace that was copied from a format which pads shapes with 1s.
inline constexpr std::string_view kPadsShapesOption = "pads-shapes";

// In those of a trace of noise, with one of the three words below. The option `precision` holds
// too.
inline constexpr std::string_view kNoiseOption = "noise";
inline constexpr std::string_view kNoiseForAnyPort = "baseline";
inline constexpr std::string_view kNoiseInPortsTypes = "reference";
inline constexpr std::string_view kNoiseOfPort = "port";

// Where a process's recording came from.
struct Origin {
  uint32_t rank = 0;
  uint32_t rank_count = 1;
  uint32_t pid = 0;
  Level level = Level::kFull;
  int64_t started_unix_ns = 0;
  uint64_t started_clock_ns = 0;
  std::string library_version;
  std::string host;
  std::string directory;
  std::string build_id;
  std::vector<std::string> command;  // TraceWriter keeps it out of the events.
  Options options;
  uint32_t recording = 0;  // Of those that the program started itself, from 1.
};

struct StageName {
  std::string path;
};

struct Site {
  std::string file;
  uint32_t line = 0;
  std::string function;
};

// Calls are known by an id that is unique in their process and never 0. Stages, sites and fields
// are known by the order of their defining events, from 0.
struct BeginEvent {
  uint64_t call = 0;
  uint64_t parent = 0;
  uint32_t stage = 0;
  uint64_t number = 0;
  uint32_t thread = 0;
  uint32_t site = 0;
  uint64_t time_ns = 0;
  std::vector<MetaItem> meta;
};

struct ChunkRef {
  Hash hash;
  uint64_t offset = 0;
  uint32_t compressed_size = 0;  // 0 if it is stored as it is.
  uint32_t compressed_checksum = 0;
};

struct CaptureEvent {
  uint64_t call = 0;
  uint32_t field = 0;
  Side side = Side::kInput;
  uint64_t time_ns = 0;
  uint64_t duration_ns = 0;
  uint64_t address = 0;
  Summary summary;
  std::optional<Hash> replacement;  // Of the values that the program went on with, if not these.
  std::vector<ChunkRef> chunks;
};

// The chunks of an array whose captures were written without them.
struct ValuesEvent {
  std::vector<ChunkRef> chunks;
};

// What --against found in a field whose values the trace does not keep.
struct Witness {
  Hash key;  // Of the field, both its arrays, and the terms that they were compared on.
  ErrorStats interior;
  ErrorStats halo;
  double epsilon = 0;  // Of the precision that it was judged in.
  double scale = 0;
  double limit = 0;
  float bad_share = 0;
  float bad_of_cell = 0;
  float steady_share = 0;
  bool has_noise = false;
  std::string standing;
  std::string reason;
};

enum class CallStatus : uint8_t { kEnded = 0, kFailed = 1, kOpen = 2 };

struct EndEvent {
  uint64_t call = 0;
  CallStatus status = CallStatus::kEnded;
  uint64_t time_ns = 0;
  Work work;
};

// A stage and a site, which the records of a batch cite by one number.
struct EntryPoint {
  uint32_t stage = 0;
  uint32_t site = 0;
};

struct BatchEvent {
  uint32_t thread = 0;
  std::string_view records;
};

struct StreamName {
  uint32_t clock = 0;  // The streams of a process that have the same one are timed alike.
  uint64_t id = 0;
  std::string device;
  std::string name;
};

// When a stream passed the beginning and the end of a call.
struct DeviceTimeEvent {
  uint64_t call = 0;
  uint32_t stream = 0;
  int64_t begin_ns = 0;  // On the stream's clock.
  uint64_t duration_ns = 0;
  uint64_t recorder_ns = 0;  // In which the stream stood still for a capture.
  uint64_t enqueue_ns = 0;   // The host's time in the call, without the recorder's.
};

struct RemarkEvent {
  enum class Kind : uint8_t { kState, kPrint };

  uint64_t call = 0;  // 0 outside any.
  Kind kind = Kind::kState;
  std::string subject;  // The name of the state, or where it was printed.
  std::string text;
};

struct Note {
  enum class Kind : uint8_t {
    kMisuse,
    kUnmatched,
    kLiveFinding,
    kUnwritable,
    kFailure,   // Of a check, a launch or an assertion.
    kInFlight,  // The failure that it will have been, if the file ends before the next such note.
    kUnseen,    // Fields of a stage were left out, since its work had not run.
    kRemark,    // For every comparison to repeat.
  };

  Kind kind = Kind::kMisuse;
  std::string subject;  // An option, a field, a stage, or what a failure is blamed on.
  std::string message;

  [[nodiscard]] bool IsFailure() const { return kind == Kind::kFailure || kind == Kind::kInFlight; }
  [[nodiscard]] std::string Headline() const { return message.substr(0, message.find('\n')); }
};

enum class Ending : uint8_t {
  kFinished = 0,
  kStopped = 1,  // By --stop-after, or at a live finding.
  kSizeCap = 2,
  kIdle = 3,     // A forked process had no open call. More events may follow.
  kCutShort = 4  // Never written: what a reader calls the lack of a Close event.
};

struct CloseEvent {
  Ending ending = Ending::kFinished;
  uint64_t data_bytes = 0;
  uint64_t time_ns = 0;  // 0 if it is not known.
};

// The first bytes of an events file.
std::string Preamble();

// Appends one framed event. Defined for the structs above and for FieldInfo.
template <class Event>
void AppendFrame(std::string& out, const Event& event);

template <class Event>
std::string Framed(const Event& event) {
  std::string frame;
  AppendFrame(frame, event);
  return frame;
}
// Reads a payload into `event`, reusing its memory. Throws DamageError.
template <class Event>
void DecodeEvent(std::string_view payload, Event& event);

// The parts of events that the records of a batch have too.
class Decoder;
void Decode(Decoder& wire, MetaItem& item);
void Decode(Decoder& wire, Work& work);

struct FrameHeader {
  uint32_t length;
  uint16_t type;
  uint16_t guard;
  uint32_t checksum;

  // The guard tells a damaged length from a file that was cut.
  [[nodiscard]] uint16_t ExpectedGuard() const {
    return static_cast<uint16_t>(length ^ (length >> 16U) ^ type ^ 0xA55AU);
  }
};
static_assert(sizeof(FrameHeader) == kFrameHeaderBytes);

}  // namespace stagescope
