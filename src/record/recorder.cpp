#include "record/recorder.hpp"

#include <pthread.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "base/text.hpp"
#include "record/stop.hpp"

namespace stagescope {
namespace {

// Runs part of a mark, and turns whatever it throws into a report.
template <class Work>
void Shielded(Session& session, const OpenCall* call, Work work) {
  try {
    try {
      work();
    } catch (const Misuse& misuse) {
      session.ReportMisuse((call != nullptr ? "in " + call->Name() + ", " : "") + misuse.what());
    }
  } catch (const std::exception& failure) {
    session.Abandon(failure);
  }
}

// Not a thread_local object: the main thread's would be destroyed before the program's statics.
class ThreadState {
 public:
  static ThreadState& Get() {
    static const pthread_key_t key = [] {
      pthread_key_t made{};
      pthread_key_create(&made, [](void* state) { delete static_cast<ThreadState*>(state); });
      return made;
    }();
    auto* state = static_cast<ThreadState*>(pthread_getspecific(key));
    if (state == nullptr) pthread_setspecific(key, state = new ThreadState);
    return *state;
  }
  ~ThreadState() { Leave(); }

  ThreadLog& LogFor(const std::shared_ptr<Session>& session) {
    if (session != session_) {
      Leave();
      log_ = session->JoinThread();
      session_ = session;
    }
    return *log_;
  }

  // Calls may end out of order or on another thread, so the ended ones are dropped only here.
  std::shared_ptr<OpenCall> Innermost() {
    while (!open_.empty() && open_.back()->ended) open_.pop_back();
    return open_.empty() ? nullptr : open_.back();
  }
  void Push(std::shared_ptr<OpenCall> call) { open_.push_back(std::move(call)); }

 private:
  void Leave() {
    if (const auto session = std::exchange(session_, nullptr)) {
      Shielded(*session, nullptr, [&] { session->LeaveThread(log_); });
    }
  }

  std::shared_ptr<Session> session_;
  std::shared_ptr<ThreadLog> log_;
  std::vector<std::shared_ptr<OpenCall>> open_;
};

SessionPlan MakePlan(const std::string& trace, Options options) {
  if (trace.empty()) throw Error("the path of the trace is empty");
  // Absolute, because the program may change its directory before it forks.
  SessionPlan plan{.directory = std::filesystem::absolute(trace),
                   .settings = RecordSettings::Parse(std::move(options)),
                   .job = DetectJob()};
  plan.name = {.rank = plan.job.rank, .ordinal = {0}};
  if (const char* given = std::getenv(kRunIdVariable); given != nullptr && *given != '\0') {
    plan.job.id = given;
  }
  return plan;
}

}  // namespace

Recorder& Recorder::Instance() {
  static auto* const recorder = new Recorder;
  return *recorder;
}

Recorder::Recorder() {
  pthread_atfork([] { Instance().BeforeFork(); }, [] { Instance().AfterFork(false); },
                 [] { Instance().AfterFork(true); });
}

void Recorder::RecordFromEnvironment(const std::string& trace) {
  SessionPlan plan = MakePlan(trace, OptionsFromEnvironment());
  if (plan.settings.level == Level::kOff) return;
  const std::string run_id = plan.job.id.value_or(NewRunId());
  // The programs that this one starts then join its trace, instead of replacing it.
  setenv(kRunIdVariable, run_id.c_str(), 1);
  plan.name.run = RunTag(run_id);
  plan.reports_unmatched = !run_id.starts_with(kLaunchedByRun);
  plan.judges = !run_id.starts_with(kLaunchedByCheck);
  const std::scoped_lock lock(mutex_);
  launched_ = std::make_shared<Session>(std::move(plan));
  PublishState();
}

void Recorder::Start(const std::string& trace, Options options) {
  SessionPlan plan = MakePlan(trace, std::move(options));
  const std::scoped_lock lock(mutex_);
  if (started_) throw Error("a recording is under way already; finish it before starting another");
  const bool shared = plan.job.id && plan.job.rank_count > 1;
  plan.name.run =
      RunTag(shared ? plan.job.id.value_or("") + ":" + std::to_string(starts_[plan.directory]++)
                    : NewRunId());
  const bool off = plan.settings.level == Level::kOff;
  auto session = std::make_shared<Session>(std::move(plan));
  session->Open();
  started_ = std::move(session);
  started_is_off_ = off;
  PublishState();
}

std::string Recorder::Finish() {
  std::unique_lock lock(mutex_);
  const auto session = std::exchange(started_, nullptr);
  PublishState();
  lock.unlock();
  if (!session) return "no recording was started";
  Shielded(*session, nullptr, [&] { session->Close(Ending::kFinished); });
  return session->Failure();
}

void Recorder::CloseAtExit() { CloseAll(Ending::kFinished); }

void Recorder::CloseAll(Ending ending) {
  std::unique_lock lock(mutex_);
  const std::array sessions = {std::exchange(started_, nullptr), std::exchange(launched_, nullptr)};
  PublishState();
  lock.unlock();
  for (const auto& session : sessions) {
    if (session) Shielded(*session, nullptr, [&] { session->Close(ending); });
  }
}

void Recorder::PublishState() {
  const bool recording = started_ ? !started_is_off_ : launched_ != nullptr;
  __atomic_store_n(&stagescope_recording_, recording ? 1 : 0, __ATOMIC_RELAXED);
}

std::shared_ptr<Session> Recorder::Current() {
  const std::scoped_lock lock(mutex_);
  return started_ ? started_ : launched_;
}

std::shared_ptr<OpenCall> Recorder::Find(stagescope_call handle, const char* misuse, bool remove) {
  std::unique_lock lock(mutex_);
  EndedCall& lately = lately_ended_[handle % lately_ended_.size()];
  if (const auto found = open_.find(handle); found != open_.end()) {
    auto call = found->second;
    if (remove) {
      call->ended = true;
      lately = {handle, call};
      open_.erase(found);
    }
    return call;
  }
  const std::string name = lately.handle == handle ? "stage " + lately.call->Name() : "a stage";
  lock.unlock();
  if (const auto session = Current()) {
    Shielded(*session, nullptr, [&] { throw Misuse(name + " " + misuse); });
  }
  return nullptr;
}

stagescope_call Recorder::Begin(const stagescope_stage* stage) {
  const auto session = Current();
  if (!session) return 0;
  stagescope_call handle = 0;
  Shielded(*session, nullptr, [&] {
    ThreadState& thread = ThreadState::Get();
    ThreadLog& log = thread.LogFor(session);
    StageMark mark = ReadStageMark(stage);
    auto parent = thread.Innermost();
    if (mark.parent != 0) {
      parent = Find(mark.parent, "was named as a parent after it had ended", false);
    }
    if (parent && !session->DescendsFrom(*parent->session)) parent = nullptr;
    const auto call = session->Begin(std::move(mark), parent.get(), log);
    thread.Push(call);
    const std::scoped_lock lock(mutex_);
    handle = ++last_handle_;
    open_.emplace(handle, call);
  });
  return handle;
}

void Recorder::Capture(stagescope_call handle, int32_t role, const stagescope_field* field) {
  const auto call = Find(handle, "was given a field after it had ended", false);
  if (!call || call->session->closed()) return;
  Shielded(*call->session, call.get(), [&] {
    call->session->Capture(*call, role, field, ThreadState::Get().LogFor(call->session));
  });
  if (const std::string reason = call->session->ReasonToStop(); !reason.empty()) Stop(reason, 1);
}

void Recorder::RefuseMark(stagescope_call handle, const char* field, const char* fault) {
  const auto call = Find(handle, "was given a field after it had ended", false);
  if (!call || call->session->closed()) return;
  Shielded(*call->session, call.get(), [&] { RefuseField(field, fault); });
}

void Recorder::End(stagescope_call handle, CallStatus status) {
  const auto call = Find(handle, "was ended twice", true);
  if (!call || call->session->closed()) return;
  Shielded(*call->session, call.get(),
           [&] { call->session->End(*call, status, ThreadState::Get().LogFor(call->session)); });
  if (const std::string reason = call->session->ReasonToStop(); !reason.empty()) Stop(reason, 1);
  // A call that failed is about to raise an error, which a clean stop would hide.
  if (call->is_last && status != CallStatus::kFailed) Stop("stopped after " + call->Name(), 0);
}

void Recorder::Stop(const std::string& message, int status) {
  static std::atomic_flag stopping;
  if (stopping.test_and_set()) return;
  Say(message);
  CloseAll(Ending::kStopped);
  StopProgram(status, flush_before_stop_);
}

void Recorder::BeforeFork() {
  mutex_.lock();
  for (const auto& session : {launched_, started_}) {
    if (session) session->BeforeFork();
  }
}

void Recorder::AfterFork(bool in_child) {
  for (auto* session : {&started_, &launched_}) {
    if (!*session) continue;
    if (in_child) {
      *session = (*session)->AfterForkInChild();
    } else {
      (*session)->AfterForkInParent();
    }
  }
  mutex_.unlock();
}

}  // namespace stagescope
