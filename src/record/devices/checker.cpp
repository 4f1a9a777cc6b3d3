#include "record/devices/checker.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/text.hpp"
#include "device/statuses.hpp"
#include "record/debug_table.hpp"
#include "record/devices/value_text.hpp"
#include "record/recorder.hpp"

namespace stagescope {
namespace {

constexpr unsigned kMostReports = 20;
constexpr int kCudaUnloading = 4;
constexpr int kCudaNotReady = 600;

bool ChecksDevice() {
  const Session* session = Recorder::Instance().current();
  return session != nullptr && session->settings().check_device;
}

template <class Work>
void WithSession(Work work) {
  if (Session* session = Recorder::Instance().current())
    session->Shielded(nullptr, [&] { work(*session); });
}

// For a device whose faults kill the process: it is the report if nothing follows it in the trace.
void SetInFlight(const char* blame, const std::string& text) {
  WithSession([&](Session& session) { session.Keep(Note{Note::Kind::kInFlight, blame, text}); });
}

void AddStageRows(ReportRows& rows) {
  const char* label = "open stages";
  if (const ThreadState* thread = ThreadState::IfMade()) {
    thread->ForEachOpen([&](OpenCall& call) {
      const std::scoped_lock lock(call.mutex);
      std::string text = call.Name();
      for (size_t i = 0; !call.is_plain && i < call.state.size(); ++i) {
        text += (i == 0 ? " with " : ", ") + call.state[i].first + " = " + call.state[i].second;
      }
      rows.emplace_back(std::exchange(label, ""), text);
    });
  }
  if (*label == '\0') return;
  rows.emplace_back(
      label, stagescope_is_recording() != 0 ? "none" : "not known, since the run is not recorded");
}

std::string StatusName(const stagescope_launch_& launch, int status) {
  return launch.name_of_status != nullptr ? launch.name_of_status(status)
                                          : OpenClStatusName(status);
}

// `signature` is a template's __PRETTY_FUNCTION__, which ends in "Status = TYPE]" or the like.
std::string LibraryStatus(std::string_view signature, int status) {
  signature.remove_prefix(std::min(
      signature.find("Status = ") + std::string_view("Status = ").size(), signature.size()));
  const std::string_view type = signature.substr(0, signature.find_first_of(";]"));
  if (type == "cudaError_enum" || type == "CUresult") return CudaDriverStatusName(status);
  return LibraryStatusName(type, status);
}

}  // namespace

void NoteUseOf(Stream stream, ThreadState& thread) {
  bool is_timed = false;
  thread.ForEachOpen([&](OpenCall& call) {
    if (call.is_plain || !call.device.stream) return;
    is_timed = true;
    if (call.device.stream != stream) call.device.uses_other_streams = true;
  });
  OpenCall* innermost = thread.Innermost();
  if (is_timed || innermost == nullptr) return;
  const std::scoped_lock lock(innermost->mutex);
  innermost->LeavePlainness();
  innermost->work.device = DeviceUse::kLaunches;
}

Checker& Checker::Instance() {
  static auto* const checker = new Checker;
  return *checker;
}

bool Checker::MayBeCapturing(Backend& backend, int own_captures) const {
  bool found = open_captures > own_captures || backend.HasCapture();
  ThreadState::Get().ForEachOpen([&](const OpenCall& call) {
    const Stream stream = call.is_plain ? Stream{} : call.device.stream;
    found = found || (stream && BackendFor(stream.api)->IsCapturing(stream));
  });
  return found;
}

std::string Checker::Text(Report report) {
  AddStageRows(report.rows);
  if (report.lists_launches) launches_.AddRows(report.rows);
  if (!report.next.empty()) report.rows.emplace_back("next", report.next);
  return Printable(report.headline) + RowsText(report.rows);
}

std::string Checker::Publish(Report report) {
  if (report.is_fault && has_fault_.exchange(true)) {
    // Whatever else it blamed would be misleading.
    std::erase_if(report.rows,
                  [](const auto& row) { return std::string_view(row.first) != "noticed at"; });
    report.headline = report.headline.substr(0, report.headline.find(':')) +
                      ": the device has failed already, as reported above";
    report.lists_launches = false;
    report.next.clear();
  }
  std::string text = Text(report);
  const unsigned earlier = reports_++;
  if (earlier == kMostReports) Say("further failures are not listed");
  if (earlier < kMostReports) Say(text);
  if (earlier == 0) TellDebuggerOfFailedCheck();
  WithSession(
      [&](Session& session) { session.KeepFailure({Note::Kind::kFailure, report.blame, text}); });
  return text;
}

stagescope_outcome_ Checker::Fail(const Report& report) {
  thread_local std::string text;
  text = Publish(report);
  const Session* session = Recorder::Instance().current();
  const auto forced = session != nullptr && session->settings().on_failure
                          ? session->settings().on_failure
                          : forced_action_.load();
  const FailureAction action = forced.value_or(action_);
  if (action == FailureAction::kAbort) {
    if (reports_ > kMostReports) Say(text);
    (void)std::fflush(nullptr);
    std::abort();
  }
  return {1, action == FailureAction::kThrow ? text.c_str() : nullptr};
}

Checker::Report Checker::OfEarlierFault(const std::string& status, const std::string& where) {
  if (!ChecksDevice()) {
    return {.blame = "earlier",
            .headline = status +
                        ": earlier work on the device has failed. It may be any of the last "
                        "launches, or work that went through no wrapper",
            .rows = {{"noticed at", where}},
            .is_fault = true,
            .next = "run it under `stagescope run --check-device`, which tells which"};
  }
  const std::scoped_lock lock(turn_);
  return {.blame = "earlier",
          .headline = status + ": earlier work that was not checked has failed",
          .rows = {{"it came after", clean_at_.empty() ? "the start of the program" : clean_at_},
                   {"noticed at", where}},
          .is_fault = true};
}

std::optional<DeviceError> Checker::Settle(Stream stream, const std::string& where,
                                           int own_captures) {
  Backend& backend = *BackendFor(stream.api);
  WithSession([](Session& session) { session.CountCheck(); });
  SetInFlight(
      "earlier",
      Text({.headline = "the program died while earlier work that was not checked was running",
            .rows = OfEarlierFault("", where).rows,
            .lists_launches = false}));
  std::optional<DeviceError> fault;
  try {
    const WaitingTime waiting(ThreadState::Get());
    waited_for_all_ = !MayBeCapturing(backend, own_captures);
    if (waited_for_all_) {
      backend.WaitForAll(stream);
    } else {
      backend.Wait(stream);
    }
    has_fault_ = false;
  } catch (const DeviceError& error) {
    // A stream that is not one is the launch's own failure.
    if (error.is_fault) fault = error;
  }
  return fault;
}

void Checker::CheckAt(Stream stream, const std::string& where, int own_captures) {
  const std::scoped_lock lock(turn_);
  const auto fault = Settle(stream, where, own_captures);
  SetInFlight("", "");
  if (fault) Noticed(*fault, where);
  clean_at_ = where;
}

void Checker::Noticed(const DeviceError& fault, const std::string& where) {
  if (!has_fault_) Publish(OfEarlierFault(fault.what(), where));
}

stagescope_outcome_ Checker::Check(const stagescope_place_& place, Api api, int status,
                                   const char* type, const char* name) {
  if (status == 0) {
    // The program may be about to reset the device, and the markers with it.
    WithSession([](Session& session) { session.CollectDeviceTimes(false); });
    return {};
  }
  std::string status_name = name != nullptr ? name : OpenClStatusName(status);
  if (type != nullptr) status_name = LibraryStatus(type, status);
  const bool is_cudas_own = name != nullptr || status_name.starts_with("CUDA_");
  if (is_cudas_own && (status == kCudaNotReady || status == kCudaUnloading)) return {1, nullptr};
  const std::string call = std::string(place.text) + " at " + PlaceText(place);
  if (is_cudas_own && IsSticky(status)) return Fail(OfEarlierFault(status_name, call));
  try {
    if (Backend* backend = BackendFor(api); backend != nullptr && !is_cudas_own)
      backend->RequireSound();
  } catch (const DeviceError& error) {
    if (error.is_fault) return Fail(OfEarlierFault(status_name + " after " + error.what(), call));
  }
  const bool no_gpu = is_cudas_own && MeansNoGpu(status);
  const char* next = status_name.ends_with("_PROGRAM_FAILURE")
                         ? "print CL_PROGRAM_BUILD_LOG, from clGetProgramBuildInfo"
                         : "";
  return Fail({.blame = no_gpu ? "no-device" : "call",
               .headline = status_name + (no_gpu ? ": there is no GPU that this program can use"
                                                 : ": a call has failed"),
               .rows = {{"call", place.text}, {"at", PlaceText(place)}},
               .next = no_gpu ? "stagescope devices" : next});
}

stagescope_outcome_ Checker::BeforeLaunch(stagescope_launch_& launch, int earlier_status) {
  const Stream stream = StreamOfLaunch(launch);
  if (ThreadState* thread = ThreadState::IfMade()) NoteUseOf(stream, *thread);
  // With no GPU, the launch itself will say so.
  if (MeansNoGpu(earlier_status) || earlier_status == kCudaNotReady ||
      earlier_status == kCudaUnloading) {
    earlier_status = 0;
  }
  Backend* backend = ChecksDevice() ? BackendFor(stream.api) : nullptr;
  const bool checks = backend != nullptr && !backend->IsCapturing(stream);
  if (earlier_status == 0 && !checks) return {};

  const std::string where = "the launch of " + LaunchName(launch) + ", which is not to blame";
  std::unique_lock lock(turn_, std::defer_lock);
  stagescope_outcome_ outcome{};
  if (earlier_status != 0 && !IsSticky(earlier_status)) {
    const std::string latest = launches_.LatestOfThisThread();
    outcome = Fail({.blame = "earlier",
                    .headline = StatusName(launch, earlier_status) +
                                ": an earlier call or launch has failed, and was not checked",
                    .rows = {{"it came after", latest.empty() ? "the start of this thread"
                                                              : "the launch of " + latest},
                             {"noticed at", where}}});
    if (outcome.to_throw != nullptr) return outcome;
  }
  int fault = IsSticky(earlier_status) ? earlier_status : 0;
  if (checks && fault == 0) {
    lock.lock();
    if (const auto error = Settle(stream, where)) fault = error->status;
    SetInFlight("kernel", fault != 0
                              ? ""
                              : Text({.headline = "the program died while this kernel was running",
                                      .rows = RowsOfLaunch(launch, LaunchDetail::kLimits),
                                      .lists_launches = false}));
  }
  if (fault != 0) return Fail(OfEarlierFault(StatusName(launch, fault), where));
  launch.is_checked = checks ? 1 : 0;
  lock.release();  // AfterLaunch takes it over.
  return outcome;
}

stagescope_outcome_ Checker::AfterLaunch(const stagescope_launch_& launch, int status) {
  if (status == 0 && launch.is_checked == 0) {
    launches_.Add(launch);
    return {};
  }
  const Stream stream = StreamOfLaunch(launch);
  std::unique_lock<std::recursive_mutex> lock;
  if (launch.is_checked != 0) lock = std::unique_lock(turn_, std::adopt_lock);
  std::optional<Report> report;
  if (stream.api == Api::kCuda && IsSticky(status)) {
    report = OfEarlierFault(StatusName(launch, status),
                            "the launch of " + LaunchName(launch) + ", which is not to blame");
  } else if (stream.api == Api::kCuda && MeansNoGpu(status)) {
    report = {
        .blame = "no-device",
        .headline = StatusName(launch, status) + ": there is no GPU that this program can use",
        .rows = {{"launch", LaunchName(launch)}},
        .next = "stagescope devices"};
  } else if (status != 0) {
    ReportRows rows = RowsOfLaunch(launch, LaunchDetail::kCauses);
    const bool has_cause = std::string_view(rows.front().first) == "cause";
    report = {.blame = "configuration",
              .headline = StatusName(launch, status) +
                          (has_cause ? ": this launch has a bad configuration"
                                     : ": this launch was refused, though it is within the limits"),
              .rows = std::move(rows)};
  } else {
    try {
      const WaitingTime waiting(ThreadState::Get());
      BackendFor(stream.api)->Wait(stream);
      clean_at_ = "the launch of " + LaunchName(launch);
    } catch (const DeviceError& error) {
      report = {
          .blame = "kernel",
          .headline = StatusName(launch, error.status) +
                      (waited_for_all_
                           ? ": this kernel failed as it ran"
                           : ": this kernel failed as it ran, or else work on another stream did"),
          .rows = RowsOfLaunch(launch, LaunchDetail::kLimits),
          .is_fault = true};
    }
  }
  if (lock) SetInFlight("", "");
  const stagescope_outcome_ outcome = report ? Fail(*report) : stagescope_outcome_{};
  if (status == 0) launches_.Add(launch);
  return outcome;
}

stagescope_outcome_ Checker::AssertionFailed(const stagescope_place_& place,
                                             std::span<const stagescope_value_> values) {
  const auto expressions = SplitArguments(place.text);
  ReportRows rows = {{"at", PlaceText(place)}};
  if (!values.empty()) rows.emplace_back("with", NamedValues(expressions, values));
  return Fail({.blame = "assertion",
               .headline = "an assertion has failed: " + std::string(expressions.front()),
               .rows = std::move(rows),
               .lists_launches = false});
}

void Checker::Print(const stagescope_place_& place, std::span<const stagescope_value_> values) {
  RemarkEvent remark{0, RemarkEvent::Kind::kPrint, PlaceText(place),
                     NamedValues(SplitArguments(place.text), values)};
  ThreadState* thread = ThreadState::IfMade();
  const OpenCall* call = thread == nullptr ? nullptr : thread->Innermost();
  Say(Printable(remark.subject) + (call == nullptr ? "" : ", in " + call->Name()) + ": " +
      Printable(remark.text));
  WithSession([&](Session& session) {
    if (call != nullptr && call->session == &session) remark.call = call->recorded_id;
    session.Keep(remark);
  });
}

void Checker::PrintState() {
  Say(Text({.headline = "the state of this thread", .rows = launches_.RowsOfLatest()}));
}

}  // namespace stagescope
