// The members of Recorder that serve marks.
#include <cmath>
#include <utility>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "record/devices/checker.hpp"
#include "record/nvtx_forward.hpp"
#include "record/recorder.hpp"

namespace stagescope {
namespace {

static_assert(STAGESCOPE_IO == static_cast<int>(StageKind::kIo));

// Counts a scope as the recorder's own time, which the stages around it then leave out. Waiting for
// a device is not: the program's work is running.
class OwnTime {
 public:
  explicit OwnTime(ThreadState& thread)
      : thread_(thread), before_(thread.recorder_ns), waited_before_(thread.waited_ns) {}
  ~OwnTime() { CountUntilNow(); }
  OwnTime(const OwnTime&) = delete;
  OwnTime& operator=(const OwnTime&) = delete;

  [[nodiscard]] uint64_t start() const { return start_; }
  uint64_t CountUntilNow() {
    const uint64_t now = std::max(Clock::NowNs(), start_);
    thread_.recorder_ns =
        before_ + (now - start_) - std::min(now - start_, thread_.waited_ns - waited_before_);
    return now;
  }

 private:
  ThreadState& thread_;
  uint64_t before_;
  uint64_t waited_before_;
  uint64_t start_ = Clock::NowNs();
};

uint64_t AddedNanoseconds(double seconds, const char* name) {
  constexpr double kMostSeconds = 1e9;
  if (seconds >= 0 && seconds <= kMostSeconds) {
    return static_cast<uint64_t>(std::llround(seconds * 1e9));
  }
  throw Misuse("the time " + Quoted(name) + " was not added: it is " + ShortestText(seconds) +
               ", and must be from 0 to 1e9 seconds");
}

// NVTX ranges nest strictly, so one is popped only when the calls above it have ended too.
void PopEndedRanges(ThreadState& thread) {
  const size_t before = thread.open_count();
  thread.Innermost();
  for (size_t ended = before - thread.open_count(); ended > 0 && thread.forwarded > 0; --ended) {
    PopNvtxRange();
    --thread.forwarded;
  }
}

}  // namespace

OpenCall* Recorder::Find(stagescope_call handle, const char* misuse) {
  if (OpenCall* call = CallSlots::Find(handle)) return call;
  const OpenCall* slot = CallSlots::SlotOf(handle);
  const bool is_known = slot != nullptr && slot->latest_handle == handle && slot->stage != nullptr;
  if (Session* session = current_) {
    session->Shielded(nullptr, [&] {
      throw Misuse((is_known ? "stage " + slot->Name() : "a stage") + " " + misuse);
    });
  }
  return nullptr;
}

const OpenCall* Recorder::ParentOf(const stagescope_stage& stage, ThreadState& thread) {
  PopEndedRanges(thread);
  const OpenCall* parent = (stage.flags & STAGESCOPE_DETACHED) != 0 ? nullptr : thread.Innermost();
  if (stage.parent != 0) parent = Find(stage.parent, "was named as a parent after it had ended");
  if (parent == nullptr || !thread.session->DescendsFrom(*parent->session)) return nullptr;
  if (parent->depth + 1 >= kMaxNesting) {
    throw Misuse("stage " + Quoted(stage.name) + " was not recorded: it is over the limit of " +
                 std::to_string(kMaxNesting) + " nested stages. Is a stage never ended?");
  }
  return parent;
}

Spot& Recorder::SpotOf(const StageMark& mark, const OpenCall* parent, ThreadState& thread) {
  const StageEntry* around = parent == nullptr ? nullptr : parent->stage;
  if (Spot* known = thread.spots.Find(around, mark.given)) return *known;
  const std::string path = (around == nullptr ? "" : around->path + "/") + mark.given.name;
  Spot spot = thread.session->Resolve(path, mark.site(), profiler_.IsSelected(path));
  spot.totals = profiler_.TotalsOf(path);
  return thread.spots.Add(around, mark.given, std::move(spot));
}

stagescope_call Recorder::Begin(const stagescope_stage* stage, std::optional<double> added) {
  const uint64_t epoch = epoch_;
  Session* session = current_;
  if (session == nullptr) return 0;
  stagescope_call handle = 0;
  session->Shielded(nullptr, [&] {
    ThreadState& thread = ThreadState::Get();
    thread.Join(*session);
    const OwnTime own(thread);
    if (std::exchange(thread.epoch, epoch) != epoch) {
      thread.spots.Clear();
      const bool is_quick = thread.log && session->has_plain_calls() && !profiler_.active();
      thread.quick_epoch = is_quick ? epoch : 0;
    }
    StageMark mark = ReadStageMark(stage);
    const OpenCall* parent = ParentOf(mark.given, thread);
    Spot& spot = SpotOf(mark, parent, thread);
    thread.MakeRoom();
    OpenCall& call = thread.Prepare(
        spot, parent, parent != nullptr && parent->session == session ? parent->recorded_id : 0);
    call.LeavePlainness();
    if (added) call.work.added_ns = AddedNanoseconds(*added, mark.given.name);
    const bool nests = (mark.given.flags & STAGESCOPE_DETACHED) == 0 && !added;
    handle = thread.Commit(nests);
    profiler_.Begin(call, spot.totals, parent, own.start());
    if (nests && session->forwards() && PushNvtxRange(mark.given.name)) ++thread.forwarded;
    session->Begin(call, spot, parent, mark, thread, own.start());
  });
  return handle;
}

void Recorder::Capture(stagescope_call handle, int32_t role, const stagescope_field* field) {
  WithCall(handle,
           [&](OpenCall& call) { call.session->Capture(call, role, field, ThreadState::Get()); });
}

void Recorder::WithCall(stagescope_call handle, const std::function<void(OpenCall&)>& work) {
  OpenCall* call = Find(handle, "was given a field after it had ended");
  if (call == nullptr || call->session->closed()) return;
  Session& session = *call->session;
  session.Shielded(call, [&] {
    const OwnTime own(ThreadState::Get());
    work(*call);
  });
  if (const std::string reason = session.ReasonToStop(); !reason.empty()) Stop(reason, 1);
}

void Recorder::Declare(stagescope_call handle, int32_t kind, uint64_t bytes, uint64_t operations) {
  OpenCall* call = Find(handle, "was given a kind after it had ended");
  if (call == nullptr || call->session->closed()) return;
  call->session->Shielded(call, [&] {
    if (kind < STAGESCOPE_NO_KIND || kind > STAGESCOPE_IO) {
      throw Misuse(std::to_string(kind) + " is not a stagescope_kind");
    }
    const std::scoped_lock lock(call->mutex);
    call->LeavePlainness();
    if (kind != STAGESCOPE_NO_KIND) call->work.kind = static_cast<StageKind>(kind);
    call->work.bytes += bytes;
    call->work.operations += operations;
  });
}

void Recorder::OnStream(stagescope_call handle, stagescope_stream stream, int device) {
  OpenCall* call = Find(handle, "was given a stream after it had ended");
  if (call == nullptr || call->session->closed()) return;
  call->session->Shielded(call, [&] {
    ThreadState& thread = ThreadState::Get();
    const OwnTime own(thread);
    Session& session = *call->session;
    Stream read = ReadStream(stream);
    read.device = device;
    session.streams().Enter(*call, read, session.Records(*call), thread, own.start());
  });
}

void Recorder::SetState(stagescope_call handle, const char* name, const std::string& text) {
  OpenCall* call = Find(handle, "was given state after it had ended");
  if (call == nullptr || call->session->closed()) return;
  call->session->Shielded(call, [&] {
    const OwnTime own(ThreadState::Get());
    const std::string key = ReadStateName(name);
    call->SetState(key, text);
    if (call->id != 0)
      call->session->Keep(RemarkEvent{call->id, RemarkEvent::Kind::kState, key, text});
  });
}

void Recorder::RefuseMark(stagescope_call handle, const char* field, const char* fault) {
  const OpenCall* call = Find(handle, "was given a field after it had ended");
  if (call == nullptr || call->session->closed()) return;
  call->session->Shielded(call, [&] { RefuseField(field, fault); });
}

void Recorder::Finish(OpenCall& call, CallStatus status, ThreadState& thread) {
  Session& session = *call.session;
  OwnTime own(thread);
  std::string frames;
  if (!session.closed()) {
    thread.Join(session);
    if (session.streams().Leave(call, thread, own.start())) session.CollectDeviceTimes(false);
    frames = session.CaptureOutputs(call, status, thread);
  }
  const uint64_t now = own.CountUntilNow();
  if (call.thread == &thread) call.work.recorder_ns = thread.recorder_ns - call.recorder_ns_before;
  if (call.timing.totals != nullptr) profiler_.Notify(profiler_.End(call, now));
  if (!session.closed()) session.End(call, status, std::move(frames), thread, now);
}

void Recorder::End(stagescope_call handle, CallStatus status) {
  OpenCall* call = Find(handle, "was ended twice");
  // Of two threads that end one call, only one may go on.
  if (call == nullptr || call->handle.exchange(0) != handle) return;
  Session& session = *call->session;
  ThreadState& thread = ThreadState::Get();
  PopEndedRanges(thread);
  call->LeavePlainness();
  session.Shielded(call, [&] { Finish(*call, status, thread); });
  call->outputs.clear();
  if (call->device.began_captured) --Checker::Instance().open_captures;
  // A call that failed is about to raise an error, which a clean stop would hide.
  const bool is_last = call->is_last && status != CallStatus::kFailed;
  thread.Release(*call);
  if (!session.closed()) {
    if (const std::string reason = session.ReasonToStop(); !reason.empty()) Stop(reason, 1);
    if (is_last) Stop("stopped after " + call->Name(), 0);
  }
  if (thread.has_many_free()) thread.MakeRoom();
}

}  // namespace stagescope
