#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "profile/host_clocks.hpp"
#include "report/account.hpp"
#include "report/json.hpp"
#include "report/places.hpp"
#include "report/profile_report.hpp"

namespace stagescope {
namespace {

// Whole numbers, so that rounding cannot make a span stick out of its parent.
std::string Microseconds(uint64_t ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); }

class TimelineWriter {
 public:
  TimelineWriter(const CallTimes& times, std::ostream& out)
      : times_(times), trace_(times.trace()), out_(out), clocks_(AlignHosts(times)) {
    for (const std::string& path : trace_.stages()) names_.push_back(DumpCompact(LastName(path)));
  }

  void Write(const Filter& filter) {
    out_ << R"({"displayTimeUnit":"ns","otherData":)"
         << DumpCompact({{"notes", Sentences(clocks_.notices)}}) << R"(,"traceEvents":[)";
    for (uint32_t process = 0; process < trace_.processes.size(); ++process) {
      const std::string host =
          clocks_.notices.empty() ? "" : " on " + trace_.processes[process].origin.host;
      WriteName("process_name", process, 0, ProcessText(trace_.processes[process]) + host);
    }
    const std::vector<bool> kept = KeptCalls(trace_, filter);
    for (CallId id = 0; id < trace_.calls().size(); ++id) {
      if (!kept[id]) continue;
      const auto added = trace_.WorkOf(id).added_ns;
      WriteSpan(id, {added ? Row::kAdded : Row::kThread, trace_.calls()[id].thread},
                trace_.BeginNs(id), added.value_or(times_.EndNs(id) - trace_.BeginNs(id)));
    }
    std::vector<DeviceTime> on_streams = trace_.device_times;
    std::ranges::stable_sort(on_streams, {}, &DeviceTime::begin_ns);
    for (const DeviceTime& time : on_streams) {
      if (kept[time.call])
        WriteSpan(time.call, {Row::kStream, time.stream}, time.begin_ns, time.duration_ns);
    }
    out_ << "\n]}\n";
  }

 private:
  struct Row {
    enum Kind : uint8_t { kThread, kAdded, kStream };
    Kind kind;
    uint32_t number;

    auto operator<=>(const Row&) const = default;
  };
  // The spans of one track must nest, so those that overlap otherwise go to further tracks.
  struct Track {
    uint32_t id;
    std::vector<uint64_t> open_until;
  };

  void WriteEvent(const std::string& event) {
    out_ << (is_first_ ? "\n" : ",\n") << event;
    is_first_ = false;
  }

  void WriteName(const char* what, uint32_t process, uint32_t track, const std::string& name) {
    WriteEvent(DumpCompact({{"ph", "M"},
                            {"name", what},
                            {"pid", process + 1},
                            {"tid", track},
                            {"args", {{"name", name}}}}));
  }

  [[nodiscard]] std::string NameOf(Row row) const {
    if (row.kind == Row::kStream) return StreamLabel(trace_.streams[row.number]);
    return fmt::format("thread {}{}", row.number, row.kind == Row::kAdded ? ", added times" : "");
  }

  uint32_t TrackFor(uint32_t process, Row row, uint64_t begin, uint64_t end) {
    std::vector<Track>& tracks = tracks_[{process, row}];
    for (Track& track : tracks) {
      std::vector<uint64_t>& open = track.open_until;
      while (!open.empty() && open.back() <= begin) open.pop_back();
      if (!open.empty() && (row.kind == Row::kAdded || open.back() < end)) continue;
      open.push_back(end);
      return track.id;
    }
    // Above every pid, since a viewer takes the track whose id is its pid for the main thread.
    const uint32_t id = static_cast<uint32_t>(trace_.processes.size()) + ++track_count_;
    WriteName("thread_name", process, id, NameOf(row) + (tracks.empty() ? "" : ", overlapping"));
    tracks.push_back({id, {end}});
    return id;
  }

  void WriteSpan(CallId id, Row row, uint64_t begin, uint64_t duration) {
    const Call& call = trace_.calls()[id];
    const Work& work = trace_.WorkOf(id);
    const uint32_t track = TrackFor(call.process, row, begin, begin + duration);
    Json args = MetaJson(trace_.MetaOf(id));
    args.emplace("call", CallSelector{.path = trace_.PathOf(id), .number = call.number}.Text());
    if (work.bytes > 0) args.emplace("bytes", work.bytes);
    if (work.operations > 0) args.emplace("operations", work.operations);
    const uint64_t recorder_ns =
        row.kind == Row::kStream ? trace_.DeviceTimeOf(id)->recorder_ns : work.recorder_ns;
    if (recorder_ns > 0) args.emplace("recorder_ns", recorder_ns);
    if (call.status != CallStatus::kEnded) {
      args.emplace("status", call.status == CallStatus::kOpen ? "never ended" : "failed");
    }
    WriteEvent(fmt::format(
        R"({{"ph":"X","name":{},"cat":"{}","pid":{},"tid":{},"ts":{},"dur":{},"args":{}}})",
        names_[call.stage], work.kind == StageKind::kNone ? "stage" : KindName(work.kind),
        call.process + 1, track, Microseconds(clocks_.start_ns[call.process] + begin),
        Microseconds(duration), DumpCompact(args)));
  }

  const CallTimes& times_;
  const Trace& trace_;
  std::ostream& out_;
  HostClocks clocks_;
  std::vector<std::string> names_;
  std::map<std::pair<uint32_t, Row>, std::vector<Track>> tracks_;
  uint32_t track_count_ = 0;
  bool is_first_ = true;
};

}  // namespace

void WriteTimeline(const CallTimes& times, const Filter& filter, std::ostream& out) {
  TimelineWriter(times, out).Write(filter);
}

}  // namespace stagescope
