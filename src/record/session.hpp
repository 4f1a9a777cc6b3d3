#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "record/clock.hpp"
#include "record/debugger/debugger.hpp"
#include "record/debugger/special_watch.hpp"
#include "record/devices/device_timer.hpp"
#include "record/marks.hpp"
#include "record/perturbation/jitter.hpp"
#include "record/perturbation/live_link.hpp"
#include "record/provenance.hpp"
#include "record/recent_arrays.hpp"
#include "record/thread_state.hpp"
#include "trace/writer.hpp"

namespace stagescope {

struct SessionPlan {
  std::string directory;  // Empty for a session that only times stages in the process.
  RecordSettings settings;
  Job job;
  ProcessName name;
  uint32_t recording = 0;         // Counts those that the program starts itself, from 1.
  bool reports_unmatched = true;  // False when `stagescope run` does it, for all processes.
  bool judges = true;             // False when `stagescope check` does it afterwards.
};

// One process's recording into one trace. Thread-safe. It touches no file until its first call.
// Members throw Misuse for a bad mark, and Error when the trace cannot be written. Open calls and
// threads point to it without counting, so it is never destroyed; Close frees what is large.
class Session {
 public:
  explicit Session(SessionPlan plan) : plan_(std::move(plan)) {}

  // Runs part of a mark, and turns whatever it throws into a report.
  template <class Part>
  void Shielded(const OpenCall* call, Part part) {
    try {
      try {
        part();
      } catch (const Misuse& misuse) {
        ReportMisuse((call != nullptr ? "in " + call->Name() + ", " : "") + misuse.what());
      }
    } catch (const std::exception& failure) {
      Abandon(failure);
    }
  }

  void Open();
  // For a thread that comes and goes.
  void Admit(uint32_t& number, std::shared_ptr<TimeLog>& log);
  void Leave(const std::shared_ptr<TimeLog>& log);

  StageEntry& StageAt(const std::string& path);
  [[nodiscard]] Spot Resolve(StageEntry& stage, Site site, bool is_selected) const;
  // `now` is when the program entered the stage.
  void Begin(OpenCall& call, Spot& spot, const OpenCall* parent, StageMark& mark,
             ThreadState& thread, uint64_t now);
  void Capture(OpenCall& call, int32_t role, const stagescope_field* field, ThreadState& thread);
  // Captures the outputs that are waiting. It returns the event of the last, for End to write.
  std::string CaptureOutputs(OpenCall& call, CallStatus status, ThreadState& thread);
  void End(OpenCall& call, CallStatus status, std::string frames, ThreadState& thread,
           uint64_t now);
  // `now` is when the program asked for it.
  void OnStream(OpenCall& call, Stream stream, ThreadState& thread, uint64_t now);
  void LeaveStream(OpenCall& call, ThreadState& thread, uint64_t now);
  // Takes the device times that are ready, or with `waits` all of them.
  void CollectDeviceTimes(bool waits);
  // Writes a Note or a RemarkEvent.
  template <class Event>
  void Keep(const Event& event) {
    Open();
    if (!writer_ || abandoned_ || closed_) return;
    std::string frame;
    AppendFrame(frame, event);
    writer_->Append(frame);
    MarkIfIdle();
  }
  // Writes at once all that led up to it, since the program may be about to end.
  void KeepFailure(const Note& note);
  void CountCheck() { has_checked_ = true; }
  void ReportMisuse(const std::string& message);
  // Says once that recording has stopped, and why.
  void Abandon(const std::exception& cause);
  void Close(Ending ending);

  // Whether a thread's log is all that needs to know of a call.
  [[nodiscard]] bool has_plain_calls() const {
    return !counts_calls() && forked_from_ == nullptr && !abandoned_ && !forwards();
  }
  [[nodiscard]] const RecordSettings& settings() const { return plan_.settings; }
  [[nodiscard]] bool forwards() const { return plan_.settings.to_nvtx; }
  [[nodiscard]] bool closed() const { return closed_; }
  // Empty unless there is a finding to stop at.
  [[nodiscard]] std::string ReasonToStop() const;
  // What went wrong, if anything did.
  [[nodiscard]] std::string Failure();

  // Around fork: the first locks the session, and either of the others unlocks it. The child gets a
  // session of its own and never writes through this one, whose other locks may be held for good.
  void BeforeFork();
  void AfterForkInParent();
  Session* AfterForkInChild();
  // Whether this session was forked from `other`, so that the calls open there are around its own.
  [[nodiscard]] bool DescendsFrom(const Session& other) const;

 private:
  // Otherwise the reader numbers them, and threads share no counter.
  [[nodiscard]] bool counts_calls() const {
    const RecordSettings& settings = plan_.settings;
    return settings.level != Level::kTime || settings.stop_after || settings.check_device ||
           !settings.filter.text().calls.empty() || Debugger::Get() != nullptr;
  }
  void OpenLocked();
  void Define(Spot& spot);
  void MatchStopSelector(OpenCall& call, const OpenCall* parent, std::span<const MetaItem> meta);
  void AppendCapture(const OpenCall& call, Side side, const FieldMark& field, ThreadState& thread,
                     std::string& frames);
  CaptureEvent ReadField(const OpenCall& call, Side side, const FieldMark& field, Buffer& scratch);
  // The same where a device has a part in it. None if the field cannot be had.
  std::optional<CaptureEvent> ReadWithDevice(const OpenCall& call, Side side,
                                             const FieldMark& field, ThreadState& thread);
  bool AwaitField(const OpenCall& call, const FieldMark& field, ThreadState& thread);
  // For an error that the recorder ran into at a field. Throws Misuse if it is the mark's fault.
  static void BlameField(const OpenCall& call, const char* name, const DeviceError& error);
  // Whether this is the first time.
  bool IsNews(const std::string& subject);
  void WatchSpecials(const OpenCall& call, const FieldInfo& field, const CaptureEvent& event);
  void Intervene(const OpenCall& call, const FieldMark& field, Buffer& scratch,
                 CaptureEvent& event);
  void ReportUnwritable(const OpenCall& call, const FieldMark& field);
  void FlushAll();
  void MarkIfIdle();
  std::vector<Note> UnmatchedOptions(Ending ending);
  [[nodiscard]] uint64_t SinceStart(uint64_t now) const { return now - std::min(now, started_ns_); }
  [[nodiscard]] uint64_t Now() const { return SinceStart(Clock::NowNs()); }

  SessionPlan plan_;
  const Session* forked_from_ = nullptr;
  std::unique_ptr<TraceWriter> writer_;  // Null on a rank that is left out.
  std::unique_ptr<LiveLink> live_;
  std::unique_ptr<Jitter> jitter_;
  std::unique_ptr<RecentArrays> recent_;
  std::unique_ptr<SpecialWatch> watch_;
  std::unique_ptr<DeviceTimer> timer_;
  uint64_t started_ns_ = 0;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> has_checked_ = false;
  std::atomic<uint64_t> failures_ = 0;
  std::atomic<uint64_t> last_id_ = 0;
  std::atomic<int64_t> open_calls_ = 0;  // Counted only in a forked child.
  std::atomic<int64_t> waiting_outputs_ = 0;

  std::mutex mutex_;
  bool opened_ = false;
  bool has_calls_ = false;
  uint32_t forks_ = 0;
  uint32_t threads_ = 0;
  std::unordered_map<std::string, StageEntry> stages_;
  std::set<std::string> field_names_;  // Kept only under --field.
  std::string stop_candidate_;         // The latest call of the stage that --stop-after names.
  std::vector<std::shared_ptr<TimeLog>> logs_;
  std::set<std::string> reported_;
  size_t misuses_ = 0;
  std::string failure_;
};

// Prints "stagescope: MESSAGE" on standard error.
void Say(const std::string& message);

}  // namespace stagescope
