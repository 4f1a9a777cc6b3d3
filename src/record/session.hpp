#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/buffer.hpp"
#include "record/jitter.hpp"
#include "record/live_link.hpp"
#include "record/marks.hpp"
#include "record/provenance.hpp"
#include "record/recent_arrays.hpp"
#include "record/special_watch.hpp"
#include "trace/writer.hpp"

namespace stagescope {

class Session;

// A call that has begun and not ended.
struct OpenCall {
  std::shared_ptr<Session> session;
  const std::string* path = nullptr;  // Owned by the session.
  uint64_t number = 0;
  uint64_t id = 0;           // 0 if a filter leaves the call out.
  uint64_t recorded_id = 0;  // Its own id, or that of the nearest recorded call around it.
  size_t depth = 0;
  uint64_t conditions_met = 0;  // A bit for each condition of --stop-after.
  bool is_last = false;         // --stop-after names it.
  std::atomic<bool> ended = false;

  std::mutex mutex;
  std::vector<FieldMark> outputs;

  // "'path#7'"
  [[nodiscard]] std::string Name() const;
};

// What one thread keeps for one session.
struct ThreadLog {
  uint32_t number = 0;
  Buffer scratch;
  std::mutex mutex;
  std::string frames;  // Waiting to be written, at level `time`.
};

struct SessionPlan {
  std::string directory;
  RecordSettings settings;
  Job job;
  ProcessName name;
  bool reports_unmatched = true;  // False when `stagescope run` does it, for all processes.
  bool judges = true;             // False when `stagescope check` does it afterwards.
};

// One process's recording into one trace. Thread-safe. It touches no file until its first call.
// Members throw Misuse for a bad mark, and Error when the trace cannot be written.
class Session : public std::enable_shared_from_this<Session> {
 public:
  explicit Session(SessionPlan plan) : plan_(std::move(plan)) {}

  void Open();
  std::shared_ptr<ThreadLog> JoinThread();
  void LeaveThread(const std::shared_ptr<ThreadLog>& log);

  std::shared_ptr<OpenCall> Begin(StageMark stage, const OpenCall* parent, ThreadLog& log);
  void Capture(OpenCall& call, int32_t role, const stagescope_field* field, ThreadLog& log);
  void End(OpenCall& call, CallStatus status, ThreadLog& log);
  void ReportMisuse(const std::string& message);
  // Says once that recording has stopped, and why.
  void Abandon(const std::exception& cause);
  void Close(Ending ending);

  [[nodiscard]] bool closed() const { return closed_; }
  // Empty unless there is a finding to stop at.
  [[nodiscard]] std::string ReasonToStop() const;
  // What went wrong, if anything did.
  [[nodiscard]] std::string Failure();

  // Around fork: the first locks the session, and either of the others unlocks it. The child gets a
  // session of its own and never writes through this one, whose other locks may be held for good.
  void BeforeFork();
  void AfterForkInParent();
  std::shared_ptr<Session> AfterForkInChild();
  // Whether this session was forked from `other`, so that the calls open there are around its own.
  [[nodiscard]] bool DescendsFrom(const Session& other) const;

 private:
  struct StageEntry {
    uint64_t calls = 0;
    bool kept = false;
    std::optional<uint32_t> definition;
  };

  void OpenLocked();
  void MatchStopSelector(OpenCall& call, const OpenCall* parent, std::span<const MetaItem> meta);
  void AppendCapture(const OpenCall& call, Side side, const FieldMark& field, ThreadLog& log,
                     std::string& frames);
  void WatchSpecials(const OpenCall& call, const FieldInfo& field, const CaptureEvent& event);
  void Intervene(const OpenCall& call, const FieldMark& field, ThreadLog& log, CaptureEvent& event);
  void ReportUnwritable(const OpenCall& call, const FieldMark& field);
  void Emit(std::string_view frames, ThreadLog& log);
  void Flush(ThreadLog& log);
  void FlushAll();
  void MarkIfIdle();
  std::vector<Note> UnmatchedOptions(Ending ending);
  [[nodiscard]] uint64_t Now() const { return ClockNs() - started_ns_; }

  SessionPlan plan_;
  std::shared_ptr<const Session> forked_from_;
  std::unique_ptr<TraceWriter> writer_;  // Null on a rank that is left out.
  std::unique_ptr<LiveLink> live_;
  std::unique_ptr<Jitter> jitter_;
  std::unique_ptr<RecentArrays> recent_;
  std::unique_ptr<SpecialWatch> watch_;
  uint64_t started_ns_ = 0;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> abandoned_ = false;
  std::atomic<int64_t> open_calls_ = 0;
  std::atomic<int64_t> waiting_outputs_ = 0;

  std::mutex mutex_;
  bool opened_ = false;
  uint32_t forks_ = 0;
  uint32_t threads_ = 0;
  uint64_t last_id_ = 0;
  std::unordered_map<std::string, StageEntry> stages_;
  std::set<std::string> field_names_;  // Kept only under --field.
  std::string stop_candidate_;         // The latest call of the stage that --stop-after names.
  std::vector<std::shared_ptr<ThreadLog>> logs_;
  std::set<std::string> unwritable_;
  size_t misuses_ = 0;
  std::string failure_;
};

// Prints "stagescope: MESSAGE" on standard error.
void Say(const std::string& message);

}  // namespace stagescope
