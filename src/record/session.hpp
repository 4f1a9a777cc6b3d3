#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/mutex.hpp"
#include "record/clock.hpp"
#include "record/debugger/debugger.hpp"
#include "record/debugger/special_watch.hpp"
#include "record/devices/device_reader.hpp"
#include "record/devices/stream_calls.hpp"
#include "record/perturbation/live_link.hpp"
#include "record/perturbation/perturber.hpp"
#include "record/recent_arrays.hpp"
#include "record/thread_state.hpp"
#include "trace/job.hpp"

namespace stagescope {

struct SessionPlan {
  std::string directory;  // Empty for a session that only times stages in the process.
  RecordSettings settings;
  Job job;
  ProcessName name;
  uint32_t recording = 0;    // Counts those that the program starts itself, from 1.
  bool reports = true;       // False when `stagescope run` or another process does it, for all.
  bool is_prepared = false;  // So it need not list the files of all ranks.
  bool judges = true;        // False when `stagescope check` does it afterwards.
};

// One process's recording into one trace. Thread-safe. It touches no file until its first call.
// Members throw Misuse for a bad mark, and Error when the trace cannot be written. Open calls and
// threads point to it without counting, so it is never destroyed; Close frees what is large.
class Session {
 public:
  explicit Session(SessionPlan plan);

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

  [[nodiscard]] Spot Resolve(const std::string& path, Site site, bool is_selected);
  // `now` is when the program entered the stage.
  void Begin(OpenCall& call, Spot& spot, const OpenCall* parent, StageMark& mark,
             ThreadState& thread, uint64_t now);
  void Capture(OpenCall& call, int32_t role, const stagescope_field* field, ThreadState& thread);
  // At once, for a field that `wrap` found.
  void CaptureFound(OpenCall& call, Side side, const FieldMark& field, ThreadState& thread);
  std::vector<ExpectedField> Expect(const OpenCall& call) {
    return live_ && Records(call) ? live_->Expect(call.id) : std::vector<ExpectedField>();
  }
  // Those that are waiting for the end of the call, which then wait no more.
  std::vector<FieldMark> TakeOutputs(OpenCall& call);
  // Captures the outputs that are waiting. It returns the event of the last, for End to write.
  std::string CaptureOutputs(OpenCall& call, CallStatus status, ThreadState& thread);
  void End(OpenCall& call, CallStatus status, std::string frames, ThreadState& thread,
           uint64_t now);
  void CollectDeviceTimes(bool waits) {
    if (!closed_ && !abandoned_) streams_.CollectTimes(waits);
  }
  // Writes a Note or a RemarkEvent.
  template <class Event>
  void Keep(const Event& event) {
    Open();
    if (!writer_ || abandoned_ || closed_) return;
    writer_->Append(Framed(event));
    MarkIfIdle();
  }
  // Writes at once all that led up to it, since the program may be about to end.
  void KeepFailure(const Note& note);
  void CountCheck() { has_checked_ = true; }
  void ReportMisuse(const std::string& message);
  void KeepRemark(const std::string& message);
  // Says once that recording has stopped, and why.
  void Abandon(const std::exception& cause);
  // Returns the exit status that --against calls for: 0 without it, or if another will say.
  int Close(Ending ending);

  // Whether a thread's log is all that needs to know of a call.
  [[nodiscard]] bool has_plain_calls() const {
    return !counts_calls() && forked_from_ == nullptr && !abandoned_ && !forwards();
  }
  [[nodiscard]] const RecordSettings& settings() const { return plan_.settings; }
  [[nodiscard]] bool forwards() const { return plan_.settings.to_nvtx; }
  StreamCalls& streams() { return streams_; }
  [[nodiscard]] bool Records(const OpenCall& call) const { return call.id != 0 && !abandoned_; }
  [[nodiscard]] bool closed() const { return closed_; }
  // Empty unless there is a finding to stop at.
  [[nodiscard]] std::string ReasonToStop() const;
  // What went wrong, if anything did.
  [[nodiscard]] std::string Failure();

  // Around fork: the first locks the session, and either of the others unlocks it. The child gets a
  // session of its own and never writes through this one, whose other locks may be held for good.
  void BeforeFork() NO_THREAD_SAFETY_ANALYSIS;
  void AfterForkInParent();
  Session* AfterForkInChild() NO_THREAD_SAFETY_ANALYSIS;
  // Whether this session was forked from `other`, so that the calls open there are around its own.
  [[nodiscard]] bool DescendsFrom(const Session& other) const;

 private:
  // Otherwise the reader numbers them, and threads share no counter.
  [[nodiscard]] bool counts_calls() const {
    const RecordSettings& settings = plan_.settings;
    return settings.level != Level::kTime || settings.stop_after || settings.check_device ||
           !settings.filter.text().calls.empty() || Debugger::Get() != nullptr;
  }
  void Define(Spot& spot);
  bool KeepsField(const std::string& name);
  void AppendCapture(const OpenCall& call, Side side, const FieldMark& field, ThreadState& thread,
                     std::string& frames);
  CaptureEvent ReadField(const OpenCall& call, Side side, const FieldMark& field, Buffer& scratch);
  void CloseTrace(Ending ending);
  void FlushAll();
  void MarkIfIdle();
  void ReportUnmatchedOptions(Ending ending);
  // Only the first failure is kept.
  void Fail(const std::string& message);
  [[nodiscard]] uint64_t SinceStart(uint64_t now) const { return now - std::min(now, started_ns_); }
  [[nodiscard]] uint64_t Now() const { return SinceStart(Clock::NowNs()); }

  SessionPlan plan_;
  const Session* forked_from_ = nullptr;
  std::optional<CallFinder> last_call_;  // For --stop-after.
  StreamCalls streams_;

  // Set once by Open, under `mutex_`, which a thread has passed through before it reads them.
  std::optional<TraceWriter> writer_;  // None on a rank that is left out.
  std::optional<DeviceReader> device_reader_;
  std::optional<LiveLink> live_;
  std::optional<Perturber> perturber_;
  std::optional<RecentArrays> recent_;
  std::optional<SpecialWatch> watch_;
  uint64_t started_ns_ = 0;

  std::atomic<bool> closed_ = false;
  std::atomic<bool> abandoned_ = false;
  std::atomic<bool> is_broken_ = false;  // Abandoned, and not for --max-size.
  std::atomic<bool> has_checked_ = false;
  std::atomic<uint64_t> misuses_ = 0;
  std::atomic<uint64_t> failures_ = 0;
  std::atomic<uint64_t> last_id_ = 0;
  std::atomic<int64_t> open_calls_ = 0;  // Counted only in a forked child.
  std::atomic<int64_t> waiting_outputs_ = 0;

  Mutex mutex_;
  bool opened_ GUARDED_BY(mutex_) = false;
  bool has_calls_ GUARDED_BY(mutex_) = false;
  uint32_t forks_ GUARDED_BY(mutex_) = 0;
  uint32_t threads_ GUARDED_BY(mutex_) = 0;
  std::unordered_map<std::string, StageEntry> stages_ GUARDED_BY(mutex_);
  std::set<std::string> field_names_ GUARDED_BY(mutex_);  // Kept only under --field.
  std::vector<std::shared_ptr<TimeLog>> logs_ GUARDED_BY(mutex_);
  std::string failure_ GUARDED_BY(mutex_);
};

}  // namespace stagescope
