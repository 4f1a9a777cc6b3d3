#include "record/session.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "record/provenance.hpp"

namespace stagescope {
namespace {

constexpr size_t kMostMisuseReports = 10;
constexpr uint64_t kMostFailures = 100;

}  // namespace

Session::Session(SessionPlan plan)
    : plan_(std::move(plan)),
      last_call_(plan_.settings.stop_after),
      streams_(plan_.settings.check_device) {}

void Session::Open() {
  const std::scoped_lock lock(mutex_);
  OpenLocked();
}

void Session::OpenLocked() {
  if (std::exchange(opened_, true)) return;
  const RecordSettings& settings = plan_.settings;
  if (settings.level == Level::kTime) Clock::UseCycleCounter();
  if (plan_.directory.empty()) return;
  started_ns_ = Clock::NowNs();
  Origin origin = DescribeProcess(plan_.job, settings);
  origin.started_clock_ns = started_ns_;
  origin.recording = plan_.recording;
  if (settings.level == Level::kOff || !settings.filter.KeepsRank(origin.rank)) return;
  TraceWriter& writer = writer_.emplace(plan_.directory, plan_.name, origin, settings);
  plan_.name = writer.name();
  streams_.timer().WriteTo(writer);
  device_reader_.emplace(writer);
  if (settings.keep_last > 0) recent_.emplace(settings.keep_last);
  if (settings.stop_on != decltype(settings.stop_on){}) watch_.emplace(settings, writer);
  if (settings.jitter || settings.isolate) perturber_.emplace(settings, writer);
  if (!settings.against.empty()) live_.emplace(origin, plan_.directory, plan_.judges, writer);
}

void Session::Admit(uint32_t& number, std::shared_ptr<TimeLog>& log) {
  const std::scoped_lock lock(mutex_);
  OpenLocked();
  number = threads_++;
  if (!writer_ || plan_.settings.level != Level::kTime) return;
  // Under a size cap a whole batch might not fit where most of it would.
  log = logs_.emplace_back(std::make_shared<TimeLog>(
      number, started_ns_, plan_.settings.max_size ? 1024 : TimeLog::kBatchBytes));
}

void Session::Leave(const std::shared_ptr<TimeLog>& log) {
  if (closed_) return;
  log->Flush(*writer_);
  const std::scoped_lock lock(mutex_);
  std::erase(logs_, log);
}

StageEntry& Session::StageAt(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = stages_.try_emplace(path);
  if (is_new) {
    entry->second.path = path;
    entry->second.kept = writer_ && plan_.settings.filter.KeepsStage(path);
  }
  return entry->second;
}

Spot Session::Resolve(StageEntry& stage, Site site, bool is_selected) const {
  // What the program selects for profiling must hide no field from a comparison.
  const bool only_times = plan_.settings.level == Level::kTime;
  return {.stage = &stage,
          .recorded = stage.kept && (is_selected || !only_times),
          .site = std::move(site)};
}

// Not before a call needs it, so that a trace names no stage that --calls has left out.
void Session::Define(Spot& spot) {
  StageEntry& stage = *spot.stage;
  const std::scoped_lock lock(mutex_);
  if (!stage.definition) stage.definition = writer_->Define(StageName{stage.path});
  spot.stage_definition = *stage.definition;
  spot.site_definition = writer_->Define(spot.site);
  if (plan_.settings.level == Level::kTime) {
    spot.entry_definition =
        writer_->Define(EntryPoint{spot.stage_definition, spot.site_definition});
  }
  spot.is_defined = has_calls_ = true;
}

void Session::Begin(OpenCall& call, Spot& spot, const OpenCall* parent, StageMark& mark,
                    ThreadState& thread, uint64_t now) {
  if (counts_calls()) {
    call.number = spot.stage->calls++;
    if (last_call_) call.is_last = last_call_->Matches(call, parent, mark.meta, plan_.job.rank);
    if (Debugger* debugger = Debugger::Get(); debugger != nullptr && !call.work.added_ns) {
      debugger->Describe(call, parent, mark, plan_.job.rank, plan_.recording);
    }
    if (!plan_.settings.filter.KeepsNumber(call.number)) return;
  }
  if (!spot.recorded || abandoned_) return;
  if (!spot.is_defined) Define(spot);
  if (forked_from_ != nullptr) ++open_calls_;
  if (thread.log) {
    thread.log->MakeRoom(*writer_);
    thread.log->Begin(call, spot.entry_definition, {mark.given.meta, mark.given.meta_count}, now);
    return;
  }
  const BeginEvent event{.call = ++last_id_,
                         .parent = call.recorded_id,
                         .stage = spot.stage_definition,
                         .number = call.number,
                         .thread = thread.number,
                         .site = spot.site_definition,
                         .time_ns = SinceStart(now),
                         .meta = std::move(mark.meta)};
  call.id = call.recorded_id = event.call;
  WriteEvent(*writer_, event);
  if (watch_) watch_->Begin(event);
  if (live_ && !call.work.added_ns) live_->Begin(event, spot.stage->path, spot.site);
}

void Session::End(OpenCall& call, CallStatus status, std::string frames, ThreadState& thread,
                  uint64_t now) {
  if (!Records(call)) return;
  if (thread.log) {
    thread.log->MakeRoom(*writer_);
    thread.log->End(call, status, call.work == Work{} ? nullptr : &call.work, now);
    thread.log->FlushIfDue(*writer_, now);
  } else {
    AppendFrame(frames, EndEvent{call.id, status, SinceStart(now), call.work});
    writer_->Append(frames);
  }
  if (live_ && !call.work.added_ns) live_->End(call.id);
  if (recent_) recent_->End(call.id);
  if (watch_) watch_->End(call.id);
  if (forked_from_ != nullptr) --open_calls_;
  MarkIfIdle();
}

// A forked child usually leaves through _exit, where nothing could close its files.
void Session::MarkIfIdle() {
  if (forked_from_ == nullptr || open_calls_ > 0) return;
  FlushAll();
  writer_->Close(Ending::kIdle, Now());
}

void Session::FlushAll() {
  std::unique_lock lock(mutex_);
  const auto logs = logs_;
  lock.unlock();
  for (const auto& log : logs) log->Flush(*writer_);
}

void Session::ReportMisuse(const std::string& message) {
  std::unique_lock lock(mutex_);
  OpenLocked();
  if (failure_.empty()) failure_ = message;
  const size_t earlier = misuses_++;
  lock.unlock();
  if (earlier == kMostMisuseReports) Say("further mistakes in the marks are not listed");
  if (earlier >= kMostMisuseReports) return;
  Say(message);
  if (!writer_) return;
  WriteEvent(*writer_, Note{.kind = Note::Kind::kMisuse, .message = message});
  MarkIfIdle();
}

void Session::KeepFailure(const Note& note) {
  if (failures_++ >= kMostFailures) return;
  Keep(note);
  std::unique_lock lock(mutex_);
  if (failure_.empty()) failure_ = note.Headline();
  lock.unlock();
  if (!writer_ || closed_) return;
  FlushAll();
  (void)streams_.timer().Collect(true);
}

void Session::Abandon(const std::exception& cause) {
  if (abandoned_.exchange(true)) return;
  const std::string message = std::string(cause.what()) + ". Recording stops here";
  Say(closed_ ? cause.what() : message + "; the program carries on");
  const std::scoped_lock lock(mutex_);
  if (dynamic_cast<const SizeCapReached*>(&cause) == nullptr) failure_ = message;
}

std::vector<Note> Session::UnmatchedOptions(Ending ending) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> paths;
  paths.reserve(stages_.size());
  for (const auto& [path, entry] : stages_) paths.push_back(path);
  std::vector<Note> notes;
  const RecordSettings& settings = plan_.settings;
  for (auto& miss : settings.filter.Misses(paths, {field_names_.begin(), field_names_.end()})) {
    notes.push_back({Note::Kind::kUnmatched, std::move(miss.option), std::move(miss.message)});
  }
  if (const std::string& calls = settings.filter.text().calls; !calls.empty() && !has_calls_) {
    uint64_t most = 0;
    for (const auto& [path, entry] : stages_) {
      most = std::max(most, entry.kept ? entry.calls.load() : 0);
    }
    notes.push_back({Note::Kind::kUnmatched, "--calls",
                     "--calls " + Quoted(calls) + " matched no call; no stage ran more than " +
                         std::to_string(most) + " times"});
  }
  if (watch_ && !watch_->has_looked()) {
    notes.push_back({Note::Kind::kUnmatched, "--stop-on",
                     "--stop-on checked nothing: no floating-point field was recorded"});
  }
  if (settings.check_device && !has_checked_) {
    notes.push_back({Note::Kind::kUnmatched, "--check-device",
                     "--check-device checked nothing: no launch went through a wrapper, and no "
                     "stage was on a stream"});
  }
  if (last_call_ && ending != Ending::kStopped) {
    notes.push_back(
        {Note::Kind::kUnmatched, "--stop-after", last_call_->DescribeMiss("--stop-after")});
  }
  return notes;
}

void Session::Close(Ending ending) {
  CollectDeviceTimes(true);
  if (closed_.exchange(true) || abandoned_) return;
  if (const std::scoped_lock lock(mutex_); !writer_) return;
  FlushAll();
  if (const std::scoped_lock lock(mutex_); !logs_.empty()) logs_.clear();
  if (recent_) recent_->WriteTo(*writer_);
  if (ending == Ending::kFinished && waiting_outputs_ > 0) {
    ReportMisuse("recording ended inside a stage, so " + std::to_string(waiting_outputs_) +
                 " of its outputs were never captured. End every stage before the program exits");
  }
  if (live_) live_->Close(ending == Ending::kFinished);
  if (const std::scoped_lock lock(mutex_); live_ && live_->has_findings() && failure_.empty()) {
    failure_ =
        "the run does not agree with " + Quoted(plan_.settings.against) + ", as reported above";
  }
  std::string frames;
  for (const Note& note : UnmatchedOptions(ending)) {
    if (plan_.reports_unmatched && forked_from_ == nullptr) Say(note.message);
    AppendFrame(frames, note);
  }
  writer_->Append(frames);
  writer_->Close(ending, Now());
}

std::string Session::Failure() {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Session::BeforeFork() {
  mutex_.lock();
  ++forks_;
}

void Session::AfterForkInParent() { mutex_.unlock(); }

Session* Session::AfterForkInChild() {
  mutex_.unlock();
  auto* child = new Session(plan_);
  child->plan_.name.ordinal.push_back(forks_);
  child->forked_from_ = this;
  child->abandoned_ = child->opened_ = abandoned_;
  child->closed_ = closed_.exchange(true);
  return child;
}

bool Session::DescendsFrom(const Session& other) const {
  for (const Session* session = this; session != nullptr; session = session->forked_from_) {
    if (session == &other) return true;
  }
  return false;
}

}  // namespace stagescope
