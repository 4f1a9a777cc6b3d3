#include "record/recorder.hpp"

#include <pthread.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include <unistd.h>
#include "base/text.hpp"
#include "device/shared_library.hpp"
#include "record/debugger/stop.hpp"
#include "record/devices/checker.hpp"

namespace stagescope {
namespace {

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
  if (plan.settings.on_failure) Checker::Instance().ForceAction(*plan.settings.on_failure);
  if (plan.settings.level == Level::kOff) return;
  if (const char* given = std::getenv(kRunIdVariable); given != nullptr && *given != '\0')
    plan.job.seat.clear();
  const std::string run_id = plan.job.id.value_or(NewRunId());
  // The programs that this one starts then join its trace, instead of replacing it.
  if (plan.job.seat.empty()) setenv(kRunIdVariable, run_id.c_str(), 1);
  if (!plan.job.seat.empty())
    setenv(kSeatVariable, (plan.job.SeatPrefix() + plan.job.seat).c_str(), 1);
  plan.name.run = RunTag(run_id);
  const std::string pid = std::to_string(getpid());
  setenv(kReporterVariable, pid.c_str(), plan.job.id ? 0 : 1);
  plan.reports = !run_id.starts_with(kLaunchedByRun) && pid == std::getenv(kReporterVariable);
  // A script under `run` may have named another trace.
  const char* prepared = std::getenv(kPreparedVariable);
  plan.is_prepared = prepared != nullptr && (prepared == "+" + run_id + trace ||
                                             (prepared == run_id + trace && plan.job.rank > 0));
  plan.judges = !run_id.starts_with(kLaunchedByCheck) || plan.settings.level != Level::kFull;
  const MutexLock lock(mutex_);
  launched_ = new Session(std::move(plan));
  PublishState();
}

void Recorder::Start(const std::string& trace, Options options) {
  SessionPlan plan = MakePlan(trace, std::move(options));
  const MutexLock lock(mutex_);
  if (started_ != nullptr) {
    throw Error("a recording is under way already; finish it before starting another");
  }
  plan.recording = ++recordings_;
  // Debugging a program must not replace the trace that led to it.
  if (Debugger::Get() != nullptr) {
    plan.directory.clear();
    plan.settings = {.level = Level::kTime};
  }
  plan.name.run = RunTag(NewRunId());
  auto session = std::make_unique<Session>(std::move(plan));
  session->Open();
  started_ = session.release();
  PublishState();
}

std::string Recorder::Finish() {
  MutexLock lock(mutex_);
  Session* session = std::exchange(started_, nullptr);
  PublishState();
  lock.Unlock();
  if (session == nullptr) return "no recording was started";
  session->Close(Ending::kFinished);
  return session->Failure();
}

int Recorder::CloseAll(Ending ending) {
  MutexLock lock(mutex_);
  const std::array sessions = {std::exchange(started_, nullptr), std::exchange(launched_, nullptr)};
  PublishState();
  lock.Unlock();
  int status = 0;
  for (Session* session : sessions) {
    if (session != nullptr) status = std::max(status, session->Close(ending));
  }
  return status;
}

void Recorder::FollowWithoutTrace(Options options) {
  options["level"] = "time";
  RecordSettings settings = RecordSettings::Parse(std::move(options));
  if (settings.on_failure) Checker::Instance().ForceAction(*settings.on_failure);
  const MutexLock lock(mutex_);
  traceless_ = new Session({.settings = std::move(settings), .job = DetectJob()});
  PublishState();
}

void Recorder::CollectDeviceTimes() {
  MutexLock lock(mutex_);
  const std::array sessions = {started_, launched_};
  lock.Unlock();
  for (Session* session : sessions) {
    if (session != nullptr) session->Shielded(nullptr, [&] { session->CollectDeviceTimes(true); });
  }
}

void Recorder::ProfilingChanged() {
  const MutexLock lock(mutex_);
  if (traceless_ == nullptr) traceless_ = new Session({.settings = {.level = Level::kTime}});
  PublishState();
}

void Recorder::PublishState() {
  Session* current = started_ != nullptr ? started_ : launched_;
  if (current != nullptr && current->settings().level == Level::kOff) current = nullptr;
  if (current == nullptr && traceless_ != nullptr &&
      (profiler_.active() || traceless_->forwards() || traceless_->settings().check_device ||
       Debugger::Get() != nullptr)) {
    current = traceless_;
  }
  current_ = current;
  ++epoch_;
  __atomic_store_n(&stagescope_recording_, current != nullptr ? 1 : 0, __ATOMIC_RELAXED);
}

void Recorder::Stop(const std::string& message, int status) {
  static std::atomic_flag stopping;
  if (stopping.test_and_set()) return;
  Say(message);
  StopProgram(std::max(status, CloseAll(Ending::kStopped)), flush_before_stop_);
}

// A child inherits no lock that another thread holds. Nor may it inherit the guard of a static that
// is being initialised, so a mark's path has none.
void Recorder::BeforeFork() {
  profiler_.observers_mutex().lock();
  mutex_.lock();
  for (Session* session : {launched_, started_, traceless_}) {
    if (session != nullptr) session->BeforeFork();
  }
  profiler_.mutex().lock();
  CallSlots::mutex().lock();
  Checker::Instance().launches_mutex().lock();
  loader_mutex.lock();
}

void Recorder::AfterFork(bool in_child) {
  loader_mutex.unlock();
  Checker::Instance().launches_mutex().unlock();
  CallSlots::mutex().unlock();
  profiler_.mutex().unlock();
  for (Session** session : {&traceless_, &started_, &launched_}) {
    if (*session == nullptr) continue;
    if (in_child) {
      *session = (*session)->AfterForkInChild();
    } else {
      (*session)->AfterForkInParent();
    }
  }
  if (in_child) {
    ThreadState::ForgetOtherThreads();
    PublishState();
  }
  mutex_.unlock();
  profiler_.observers_mutex().unlock();
}

}  // namespace stagescope
