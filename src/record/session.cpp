#include "record/session.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "record/capture.hpp"

namespace stagescope {
namespace {

constexpr size_t kThreadLogBytes = size_t{64} << 10U;
constexpr size_t kMostMisuseReports = 10;

}  // namespace

void Say(const std::string& message) {
  const std::string line = "stagescope: " + message + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

std::string OpenCall::Name() const {
  return "'" + CallSelector{.path = *path, .number = number}.Text() + "'";
}

void Session::Open() {
  const std::scoped_lock lock(mutex_);
  OpenLocked();
}

void Session::OpenLocked() {
  if (std::exchange(opened_, true)) return;
  const Origin origin = DescribeProcess(plan_.job, plan_.settings);
  started_ns_ = origin.started_clock_ns;
  if (plan_.settings.level == Level::kOff || !plan_.settings.filter.KeepsRank(origin.rank)) return;
  writer_ = std::make_unique<TraceWriter>(plan_.directory, plan_.name, origin, plan_.settings);
  plan_.name = writer_->name();
  if (plan_.settings.keep_last > 0)
    recent_ = std::make_unique<RecentArrays>(plan_.settings.keep_last);
  if (plan_.settings.stop_on != decltype(plan_.settings.stop_on){}) {
    watch_ = std::make_unique<SpecialWatch>(plan_.settings);
  }
  if (plan_.settings.jitter) jitter_ = std::make_unique<Jitter>(*plan_.settings.jitter);
  if (!plan_.settings.against.empty()) {
    live_ = std::make_unique<LiveLink>(origin, plan_.directory, plan_.judges, *writer_);
  }
}

std::shared_ptr<ThreadLog> Session::JoinThread() {
  const std::scoped_lock lock(mutex_);
  OpenLocked();
  const auto& log = logs_.emplace_back(std::make_shared<ThreadLog>());
  log->number = threads_++;
  return log;
}

void Session::LeaveThread(const std::shared_ptr<ThreadLog>& log) {
  if (closed_) return;
  Flush(*log);
  const std::scoped_lock lock(mutex_);
  std::erase(logs_, log);
}

std::shared_ptr<OpenCall> Session::Begin(StageMark stage, const OpenCall* parent, ThreadLog& log) {
  auto call = std::make_shared<OpenCall>();
  call->session = shared_from_this();
  std::string path(stage.name);
  if (parent != nullptr) {
    path = *parent->path + "/" + path;
    call->depth = parent->depth + 1;
    if (parent->session.get() == this) call->recorded_id = parent->recorded_id;
  }
  if (call->depth >= kMaxNesting) {
    throw Misuse("stage " + Quoted(stage.name) + " was not recorded: it is over the limit of " +
                 std::to_string(kMaxNesting) + " nested stages. Is a stage never ended?");
  }
  BeginEvent event{.parent = call->recorded_id, .thread = log.number};
  {
    const std::scoped_lock lock(mutex_);
    const Filter& filter = plan_.settings.filter;
    const auto [entry, is_new] = stages_.try_emplace(std::move(path));
    StageEntry& known = entry->second;
    if (is_new) known.kept = writer_ && filter.KeepsStage(entry->first);
    call->path = &entry->first;
    call->number = event.number = known.calls++;
    MatchStopSelector(*call, parent, stage.meta);
    if (!known.kept || abandoned_ || !filter.KeepsNumber(call->number)) return call;
    if (!known.definition) known.definition = writer_->Define(StageName{entry->first});
    event.stage = *known.definition;
    call->id = call->recorded_id = event.call = ++last_id_;
  }
  ++open_calls_;
  event.site = writer_->Define(stage.site);
  event.meta = std::move(stage.meta);
  event.time_ns = Now();
  std::string frame;
  AppendFrame(frame, event);
  Emit(frame, log);
  if (live_) live_->Begin(event, *call->path, stage.site);
  return call;
}

void Session::MatchStopSelector(OpenCall& call, const OpenCall* parent,
                                std::span<const MetaItem> meta) {
  if (!plan_.settings.stop_after) return;
  const CallSelector& selector = *plan_.settings.stop_after;
  bool all_met = true;
  for (size_t i = 0; i < selector.conditions.size(); ++i) {
    const auto& [key, wanted] = selector.conditions[i];
    bool met = parent != nullptr && ((parent->conditions_met >> i) & 1U) != 0;
    if (const MetaValue* value = FindMeta(meta, key)) met = MetaMatches(*value, wanted);
    met = met || (key == kRankKey && wanted == std::to_string(plan_.job.rank));
    call.conditions_met |= static_cast<uint64_t>(met) << i;
    all_met = all_met && met;
  }
  if (selector.path != *call.path) return;
  call.is_last = all_met && selector.number.value_or(call.number) == call.number;
  stop_candidate_ = call.Name() + (meta.empty() ? "" : " (" + DescribeMeta(meta) + ")");
}

void Session::Capture(OpenCall& call, int32_t role, const stagescope_field* field, ThreadLog& log) {
  if (call.id == 0 || abandoned_ || plan_.settings.level < Level::kSummary) return;
  FieldMark mark = ReadFieldMark(field);
  if (role < STAGESCOPE_AS_INPUT || role > STAGESCOPE_AS_OUTPUT) {
    RefuseField(mark.info.name.c_str(), std::to_string(role) + " is not a stagescope_role");
  }
  if (const Filter& filter = plan_.settings.filter; filter.DropsFields()) {
    const std::scoped_lock lock(mutex_);
    field_names_.insert(mark.info.name);
    if (!filter.KeepsField(mark.info.name)) return;
  }
  std::string frame;
  if (role != STAGESCOPE_AT_END) {
    AppendCapture(call, role == STAGESCOPE_AS_OUTPUT ? Side::kOutput : Side::kInput, mark, log,
                  frame);
  }
  // Under the call's lock, so that no capture can follow the call's end in the file.
  const std::scoped_lock lock(call.mutex);
  if (call.ended) RefuseField(mark.info.name.c_str(), "its stage has ended");
  Emit(frame, log);
  if (role == STAGESCOPE_AT_END || role == STAGESCOPE_AS_INOUT) {
    call.outputs.push_back(std::move(mark));
    ++waiting_outputs_;
  }
}

void Session::AppendCapture(const OpenCall& call, Side side, const FieldMark& field, ThreadLog& log,
                            std::string& frames) {
  CaptureEvent event{.call = call.id, .side = side, .time_ns = Now()};
  event.field = writer_->Define(field.info);
  event.address = reinterpret_cast<uintptr_t>(field.data);
  RecentArrays::Array recent;
  ChunkSink keep;
  if (plan_.settings.level == Level::kFull) {
    keep = [&](const Hash& hash, auto bytes) {
      event.chunks.push_back(writer_->Store(hash, bytes));
    };
  } else if (recent_) {
    keep = [&](const Hash& hash, auto bytes) { recent.push_back(recent_->Copy(hash, bytes)); };
  }
  event.summary = CaptureArray(field, keep, log.scratch);
  if (recent_) recent_->Add(call.id, std::move(recent));
  if (watch_) WatchSpecials(call, field.info, event);
  if (live_ || jitter_) Intervene(call, field, log, event);
  event.duration_ns = Now() - event.time_ns;
  AppendFrame(frames, event);
}

void Session::WatchSpecials(const OpenCall& call, const FieldInfo& field,
                            const CaptureEvent& event) {
  const auto sighting = watch_->Look(*call.path, field, event);
  if (!sighting) return;
  const std::string message = std::string(SideName(event.side)) + " " + Quoted(field.name) +
                              " of " + call.Name() + " " + sighting->message;
  Say(message);
  if (!sighting->stops) return;
  std::string frame;
  AppendFrame(frame, Note{Note::Kind::kLiveFinding, "--stop-on", message});
  writer_->Append(frame);
}

std::string Session::ReasonToStop() const {
  if (live_ && live_->wants_stop()) return "stopped at the first finding";
  if (!watch_ || !watch_->wants_stop()) return {};
  return "stopped by --stop-on. Next: stagescope nan " + ShellWord(plan_.directory);
}

// Compares the values that have been saved, and then replaces or nudges those of an output.
void Session::Intervene(const OpenCall& call, const FieldMark& field, ThreadLog& log,
                        CaptureEvent& event) {
  const bool isolated = live_ && live_->Capture(event, field);
  const bool nudges = jitter_ && IsFloating(field.info.type);
  if (event.side == Side::kInput || field.info.cells() == 0 ||
      (!nudges && !plan_.settings.isolate)) {
    return;
  }
  if (!field.IsWritable()) {
    ReportUnwritable(call, field);
    return;
  }
  if (nudges) jitter_->Nudge(field, call.id, event.summary.hash, isolated);
  if (!nudges && !isolated) return;
  event.replacement = CaptureArray(field, {}, log.scratch).hash;
  if (nudges) jitter_->Remember(field, call.id, *event.replacement);
}

void Session::ReportUnwritable(const OpenCall& call, const FieldMark& field) {
  const std::string subject = "output " + Quoted(field.info.name) + " of " + Quoted(*call.path);
  if (const std::scoped_lock lock(mutex_); !unwritable_.insert(subject).second) return;
  const Note note{
      Note::Kind::kUnwritable, subject,
      subject + " cannot be written, so it was not " +
          (plan_.settings.isolate ? "isolated" : "nudged") +
          ": it is constant, broadcast or a copy. Mark the buffer that the program goes on with"};
  Say(note.message);
  std::string frame;
  AppendFrame(frame, note);
  writer_->Append(frame);
}

void Session::End(OpenCall& call, CallStatus status, ThreadLog& log) {
  if (call.id == 0 || abandoned_) return;
  const std::scoped_lock lock(call.mutex);
  waiting_outputs_ -= static_cast<int64_t>(call.outputs.size());
  std::string frames;
  for (const FieldMark& output : std::exchange(call.outputs, {})) {
    if (status == CallStatus::kFailed) break;
    // The last output goes out with the end of the call, which saves a write.
    Emit(std::exchange(frames, {}), log);
    AppendCapture(call, Side::kOutput, output, log, frames);
  }
  AppendFrame(frames, EndEvent{call.id, status, Now()});
  Emit(frames, log);
  if (live_) live_->End(call.id);
  if (recent_) recent_->End(call.id);
  if (watch_) watch_->End(call.id);
  --open_calls_;
  MarkIfIdle();
}

// A forked child usually leaves through _exit, where nothing could close its files.
void Session::MarkIfIdle() {
  if (!forked_from_ || open_calls_ > 0) return;
  FlushAll();
  writer_->Close(Ending::kIdle);
}

void Session::Emit(std::string_view frames, ThreadLog& log) {
  if (plan_.settings.level != Level::kTime) {
    writer_->Append(frames);
    return;
  }
  const std::scoped_lock lock(log.mutex);
  log.frames += frames;
  // Under a size cap a whole buffer might not fit where most of it would.
  if (log.frames.size() < (plan_.settings.max_size ? 1024 : kThreadLogBytes)) return;
  writer_->Append(log.frames);
  log.frames.clear();
}

void Session::Flush(ThreadLog& log) {
  const std::scoped_lock lock(log.mutex);
  if (writer_) writer_->Append(std::exchange(log.frames, {}));
}

void Session::FlushAll() {
  std::unique_lock lock(mutex_);
  const auto logs = logs_;
  lock.unlock();
  for (const auto& log : logs) Flush(*log);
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
  std::string frame;
  AppendFrame(frame, Note{.kind = Note::Kind::kMisuse, .message = message});
  writer_->Append(frame);
  MarkIfIdle();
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
  if (const std::string& calls = settings.filter.text().calls; !calls.empty() && last_id_ == 0) {
    uint64_t most = 0;
    for (const auto& [path, entry] : stages_) most = std::max(most, entry.kept ? entry.calls : 0);
    notes.push_back({Note::Kind::kUnmatched, "--calls",
                     "--calls " + Quoted(calls) + " matched no call; no stage ran more than " +
                         std::to_string(most) + " times"});
  }
  if (settings.stop_after && ending != Ending::kStopped) {
    notes.push_back(
        {Note::Kind::kUnmatched, "--stop-after",
         "--stop-after '" + settings.stop_after->Text() + "' matched no call; " +
             (stop_candidate_.empty() ? DescribeNearest(settings.stop_after->path, paths)
                                      : "the last was " + stop_candidate_)});
  }
  return notes;
}

void Session::Close(Ending ending) {
  if (closed_.exchange(true) || abandoned_) return;
  if (const std::scoped_lock lock(mutex_); !writer_) return;
  FlushAll();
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
    if (plan_.reports_unmatched && !forked_from_) Say(note.message);
    AppendFrame(frames, note);
  }
  writer_->Append(frames);
  writer_->Close(ending);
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

std::shared_ptr<Session> Session::AfterForkInChild() {
  mutex_.unlock();
  auto child = std::make_shared<Session>(plan_);
  child->plan_.name.ordinal.push_back(forks_);
  child->forked_from_ = shared_from_this();
  child->abandoned_ = child->opened_ = abandoned_;
  child->closed_ = closed_.exchange(true);
  return child;
}

bool Session::DescendsFrom(const Session& other) const {
  for (const Session* session = this; session != nullptr; session = session->forked_from_.get()) {
    if (session == &other) return true;
  }
  return false;
}

}  // namespace stagescope
