#include "record/session.hpp"

#include <algorithm>
#include <utility>

#include <ranges>
#include "base/text.hpp"
#include "record/capture.hpp"
#include "record/provenance.hpp"
#include "trace/claim.hpp"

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
  const MutexLock lock(mutex_);
  if (std::exchange(opened_, true)) return;
  const RecordSettings& settings = plan_.settings;
  if (settings.level == Level::kTime) Clock::UseCycleCounter();
  if (plan_.directory.empty()) return;
  started_ns_ = Clock::NowNs();
  Origin origin = DescribeProcess(plan_.job, settings);
  origin.started_clock_ns = started_ns_;
  origin.recording = plan_.recording;
  const auto is_kept = [&](uint32_t rank) { return settings.filter.KeepsRank(rank); };
  if (!settings.against.empty() &&
      std::ranges::none_of(std::views::iota(0U, origin.rank_count), is_kept))
    throw Error("--rank keeps no rank of this run, so --against would compare nothing");
  if (settings.level == Level::kOff || !is_kept(origin.rank)) return;
  // Only once, since a fork has its parent's seat.
  if (!plan_.job.seat.empty()) {
    settings.RequireApartFrom(plan_.directory);
    plan_.name.run = RunTag(TakeSeat(plan_.directory, plan_.job,
                                     plan_.recording > 0 ? Round::kNext : Round::kLatest,
                                     settings.overwrite, settings.filter));
  }
  plan_.job.seat.clear();
  TraceWriter& writer =
      writer_.emplace(plan_.directory, plan_.name, origin, settings, plan_.is_prepared);
  plan_.name = writer.name();
  if (plan_.reports && origin.rank == 0 && !settings.Alteration().empty())
    Say(settings.Alteration());
  streams_.timer().WriteTo(writer);
  device_reader_.emplace(writer);
  if (settings.keep_last > 0) recent_.emplace(settings.keep_last);
  if (settings.stop_on != decltype(settings.stop_on){}) watch_.emplace(settings, writer);
  if (settings.jitter || settings.isolate) perturber_.emplace(settings, writer);
  if (!settings.against.empty() || LiveLink::listener != nullptr)
    live_.emplace(origin, plan_.directory, plan_.judges, writer);
}

void Session::Admit(uint32_t& number, std::shared_ptr<TimeLog>& log) {
  Open();
  const MutexLock lock(mutex_);
  number = threads_++;
  if (!writer_ || plan_.settings.level != Level::kTime) return;
  // Under a size cap a whole batch might not fit where most of it would.
  log = logs_.emplace_back(std::make_shared<TimeLog>(
      number, started_ns_, plan_.settings.max_size ? 1024 : TimeLog::kBatchBytes));
}

void Session::Leave(const std::shared_ptr<TimeLog>& log) {
  if (closed_) return;
  log->Flush(*writer_);
  const MutexLock lock(mutex_);
  std::erase(logs_, log);
}

Spot Session::Resolve(const std::string& path, Site site, bool is_selected) {
  const MutexLock lock(mutex_);
  const auto [entry, is_new] = stages_.try_emplace(path);
  StageEntry& stage = entry->second;
  if (is_new) {
    stage.path = path;
    stage.kept = writer_ && plan_.settings.filter.KeepsStage(path);
  }
  // What the program selects for profiling must hide no field from a comparison.
  const bool is_wanted = is_selected || plan_.settings.level != Level::kTime;
  return {.stage = &stage, .recorded = stage.kept && is_wanted, .site = std::move(site)};
}

// Not before a call needs it, so that a trace names no stage that --calls has left out.
void Session::Define(Spot& spot) {
  StageEntry& stage = *spot.stage;
  const MutexLock lock(mutex_);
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
  writer_->Append(Framed(event));
  if (watch_) watch_->Begin(event);
  if (live_ && !call.work.added_ns) live_->Begin(event, spot.stage->path);
}

void Session::Capture(OpenCall& call, int32_t role, const stagescope_field* field,
                      ThreadState& thread) {
  if (!Records(call) || plan_.settings.level < Level::kSummary) return;
  FieldMark mark;
  try {
    mark = ReadFieldMark(field);
  } catch (const DeviceError& error) {
    DeviceReader::Blame(call, field->name, error);
    return;
  }
  if (role < STAGESCOPE_AS_INPUT || role > STAGESCOPE_AS_OUTPUT_NOW) {
    RefuseField(mark.info.name.c_str(), std::to_string(role) + " is not a stagescope_role");
  }
  if (!KeepsField(mark.info.name)) return;
  std::string frame;
  if (role != STAGESCOPE_AS_OUTPUT) {
    const DeviceTimer::Pause pause(streams_.timer(), thread, call);
    AppendCapture(call, role == STAGESCOPE_AS_OUTPUT_NOW ? Side::kOutput : Side::kInput, mark,
                  thread, frame);
  }
  // Under the call's lock, so that no capture can follow the call's end in the file.
  const std::scoped_lock lock(call.mutex);
  if (call.handle == 0) RefuseField(mark.info.name.c_str(), "its stage has ended");
  writer_->Append(frame);
  if (role == STAGESCOPE_AS_OUTPUT || role == STAGESCOPE_AS_INOUT) {
    call.outputs.push_back(std::move(mark));
    ++waiting_outputs_;
  }
}

bool Session::KeepsField(const std::string& name) {
  if (!plan_.settings.filter.DropsFields()) return true;
  const MutexLock lock(mutex_);
  field_names_.insert(name);
  return plan_.settings.filter.KeepsField(name);
}

void Session::CaptureFound(OpenCall& call, Side side, const FieldMark& field, ThreadState& thread) {
  if (!Records(call) || plan_.settings.level < Level::kSummary || !KeepsField(field.info.name))
    return;
  writer_->Append(Framed(ReadField(call, side, field, thread.scratch)));
}

void Session::AppendCapture(const OpenCall& call, Side side, const FieldMark& field,
                            ThreadState& thread, std::string& frames) {
  const auto read = [&](const FieldMark& ready) {
    return ReadField(call, side, ready, thread.scratch);
  };
  if (!field.device && (call.is_plain || !call.device.stream)) {
    AppendFrame(frames, read(field));
    return;
  }
  try {
    const bool needs_values = live_ || (perturber_ && side == Side::kOutput);
    const auto event = device_reader_->Read(call, side, field, needs_values, thread, read);
    if (event) AppendFrame(frames, *event);
  } catch (const DeviceError& error) {
    DeviceReader::Blame(call, field.info.name.c_str(), error);
  }
}

CaptureEvent Session::ReadField(const OpenCall& call, Side side, const FieldMark& field,
                                Buffer& scratch) {
  CaptureEvent event{.call = call.id, .side = side, .time_ns = Now(), .address = field.address};
  event.field = writer_->Define(field.info);
  RecentArrays::Array recent;
  ChunkSink keep;
  if (plan_.settings.level == Level::kFull) {
    keep = [&](const Hash& hash, auto bytes) {
      event.chunks.push_back(writer_->Store(hash, bytes));
    };
  } else if (recent_) {
    keep = [&](const Hash& hash, auto bytes) { recent.push_back(recent_->Copy(hash, bytes)); };
  }
  event.summary = field.device ? CaptureDeviceArray(field, field.producer, keep, scratch)
                               : CaptureArray(field, keep, scratch);
  if (recent_) recent_->Add(call.id, std::move(recent));
  if (watch_) watch_->Look(call, field.info, event);
  const bool is_isolated = live_ && live_->Capture(event, field);
  if (perturber_ && side == Side::kOutput) {
    perturber_->Perturb(call, field, is_isolated, scratch, event);
  } else if (is_isolated && !field.read_only) {
    event.replacement.emplace();  // A twin has nudged an input.
  }
  event.duration_ns = Now() - event.time_ns;
  return event;
}

std::string Session::ReasonToStop() const {
  // A pool would wait for ever for a worker that had gone.
  if (live_ && live_->wants_stop() && forked_from_ == nullptr)
    return "stopped at the first finding";
  if (!watch_ || !watch_->wants_stop()) return {};
  return "stopped by --stop-on. Next: stagescope nan " + ShellWord(plan_.directory);
}

std::vector<FieldMark> Session::TakeOutputs(OpenCall& call) {
  const std::scoped_lock lock(call.mutex);
  waiting_outputs_ -= static_cast<int64_t>(call.outputs.size());
  return std::exchange(call.outputs, {});
}

std::string Session::CaptureOutputs(OpenCall& call, CallStatus status, ThreadState& thread) {
  std::string frame;
  if (plan_.settings.level < Level::kSummary) return frame;
  const std::vector<FieldMark> outputs = TakeOutputs(call);
  if (outputs.empty() || status == CallStatus::kFailed) return frame;
  const DeviceTimer::Pause pause(streams_.timer(), thread, call);
  for (const FieldMark& output : outputs) {
    if (abandoned_) break;
    // The last output goes out with the end of the call, which saves a write.
    writer_->Append(std::exchange(frame, {}));
    Shielded(&call, [&] { AppendCapture(call, Side::kOutput, output, thread, frame); });
  }
  return frame;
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
  const MutexLock lock(mutex_);
  for (const auto& log : logs_) log->Flush(*writer_);
}

void Session::Fail(const std::string& message) {
  const MutexLock lock(mutex_);
  if (failure_.empty()) failure_ = message;
}

void Session::ReportMisuse(const std::string& message) {
  Open();
  Fail(message);
  const size_t earlier = misuses_++;
  if (earlier == kMostMisuseReports) Say("further mistakes in the marks are not listed");
  if (earlier >= kMostMisuseReports) return;
  Say(message);
  if (!writer_) return;
  writer_->Append(Framed(Note{.kind = Note::Kind::kMisuse, .message = message}));
  MarkIfIdle();
}

void Session::KeepRemark(const std::string& message) {
  Open();
  if (writer_) writer_->Append(Framed(Note{Note::Kind::kRemark, message, message}));
}

void Session::KeepFailure(const Note& note) {
  if (failures_++ >= kMostFailures) return;
  Keep(note);
  Fail(note.Headline());
  if (!writer_ || closed_) return;
  FlushAll();
  (void)streams_.timer().Collect(true);
}

void Session::Abandon(const std::exception& cause) {
  if (abandoned_.exchange(true) && !closed_) return;
  const std::string message = std::string(cause.what()) + ". Recording stops here";
  Say(closed_ ? cause.what() : message + "; the program carries on");
  const MutexLock lock(mutex_);
  is_broken_ = dynamic_cast<const SizeCapReached*>(&cause) == nullptr;
  if (is_broken_ || watch_) failure_ = closed_ ? cause.what() : message;
}

void Session::ReportUnmatchedOptions(Ending ending) {
  const auto report = [&](const std::string& option, const std::string& message) {
    if (plan_.reports) Say(message);
    writer_->Append(Framed(Note{Note::Kind::kUnmatched, option, message}));
  };
  const MutexLock lock(mutex_);
  std::vector<std::string> paths;
  uint64_t most_calls = 0;
  for (const auto& [path, entry] : stages_) {
    paths.push_back(path);
    if (entry.kept) most_calls = std::max(most_calls, entry.calls.load());
  }
  const Filter& filter = plan_.settings.filter;
  for (const auto& miss : filter.Misses(paths, {field_names_.begin(), field_names_.end()})) {
    report(miss.option, miss.message);
  }
  if (const std::string& calls = filter.text().calls; !calls.empty() && !has_calls_) {
    report("--calls", "--calls " + Quoted(calls) + " matched no call; no stage ran more than " +
                          std::to_string(most_calls) + " times");
  }
  if (watch_ && !watch_->has_looked()) {
    report("--stop-on", "--stop-on checked nothing: no floating-point field was recorded");
  }
  if (plan_.settings.check_device && !has_checked_) {
    report("--check-device",
           "--check-device checked nothing: no launch went through a wrapper, and no "
           "stage was on a stream");
  }
  if (last_call_ && ending != Ending::kStopped)
    report("--stop-after", last_call_->DescribeMiss("--stop-after"));
}

int Session::Close(Ending ending) {
  const bool concludes = plan_.reports && !plan_.settings.against.empty();
  int status = 0;
  // A program that began no stage must not pass on the trace of an earlier run.
  if (concludes) Shielded(nullptr, [&] { Open(); });
  Shielded(nullptr, [&] { CloseTrace(ending); });
  Shielded(nullptr, [&] { status = live_ ? live_->Close(concludes && !is_broken_) : 0; });
  if (status != 0)
    Fail("the run does not agree with " + Quoted(plan_.settings.against) + ", as reported above");
  return concludes && is_broken_ ? 2 : status;
}

void Session::CloseTrace(Ending ending) {
  CollectDeviceTimes(true);
  if (closed_.exchange(true) || abandoned_) return;
  if (const MutexLock lock(mutex_); !writer_) return;
  FlushAll();
  if (const MutexLock lock(mutex_); !logs_.empty()) logs_.clear();
  if (recent_) recent_->WriteTo(*writer_);
  if (ending == Ending::kFinished && waiting_outputs_ > 0) {
    ReportMisuse("recording ended inside a stage, so " + std::to_string(waiting_outputs_) +
                 " of its outputs were never captured. End every stage before the program exits");
  }
  ReportUnmatchedOptions(ending);
  writer_->Close(ending, Now());
}

std::string Session::Failure() {
  const MutexLock lock(mutex_);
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
  child->plan_.reports = false;
  child->forked_from_ = this;
  child->abandoned_ = child->opened_ = abandoned_;
  child->closed_ = closed_.exchange(true);
  return child;
}

bool Session::DescendsFrom(const Session& other) const {
  return this == &other || (forked_from_ != nullptr && forked_from_->DescendsFrom(other));
}

}  // namespace stagescope
