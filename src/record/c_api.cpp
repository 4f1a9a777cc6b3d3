#include <stagescope/stagescope.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include <unistd.h>
#include <cstdio>
#include "record/guest.hpp"
#include "record/perturbation/rounding.hpp"
#include "record/quick_path.hpp"

int stagescope_recording_ = 0;

namespace stagescope {
namespace {

// Out of line, so that the bare form saves no registers for them.
[[gnu::noinline]] stagescope_call BeginInFull(const stagescope_stage* stage) {
  stagescope_call call = QuickBegin<Form::kGeneral>(stage);
  if (call != 0 || stagescope_is_recording() == 0) return call;
  AsGuest([&](Recorder& recorder) { call = recorder.Begin(stage); });
  StartTwinRounding();
  if (Debugger* debugger = Debugger::Get(); debugger != nullptr && call != 0)
    debugger->AfterBegin(call);
  return call;
}

void EndAs(CallStatus status, stagescope_call call) {
  if (Debugger* debugger = Debugger::Get()) debugger->BeforeEnd(call, status);
  AsGuest([&](Recorder& recorder) { recorder.End(call, status); });
}

[[gnu::noinline]] void EndInFull(stagescope_call call) {
  if (!QuickEnd<Form::kGeneral>(call)) EndAs(CallStatus::kEnded, call);
}

Options ReadOptions(const char* const* list) {
  Options options;
  for (; list != nullptr && *list != nullptr; ++list) {
    const std::string_view item = *list;
    const size_t equals = item.find('=');
    options.insert_or_assign(std::string(item.substr(0, equals)),
                             equals == std::string_view::npos ? "1" : item.substr(equals + 1));
  }
  return options;
}

std::atomic<bool> ever_recorded = false;
int verdict_status = 0;
bool lacks_trace = false;  // Under STAGESCOPE_AGAINST.

__attribute__((constructor)) void OnLoad() {
  const char* trace = std::getenv("STAGESCOPE_TRACE");
  const char* debug = std::getenv(Debugger::kVariable);
  if (trace == nullptr || *trace == '\0' || debug != nullptr) {
    lacks_trace = debug == nullptr && OptionsFromEnvironment().contains("against");
    Options options;
    for (const char* name : {"to-nvtx", "check-device", "on-failure"}) {
      if (const char* value = std::getenv(VariableName(name).c_str())) options.emplace(name, value);
    }
    std::erase_if(options, [](const auto& option) { return option.second.empty(); });
    if (options.empty() && debug == nullptr) return;
    const char* failure = AsGuest([&](Recorder& recorder) {
      if (debug != nullptr) Debugger::Start(debug);
      recorder.FollowWithoutTrace(options);
    });
    if (failure != nullptr) Say(failure);
    return;
  }
  ever_recorded = true;
  const char* failure = AsGuest([&](Recorder& recorder) {
    LearnTwinRounding();
    recorder.RecordFromEnvironment(trace);
  });
  if (failure == nullptr) return;
  Say(std::string(failure) + ". Nothing is recorded");
  if (OptionsFromEnvironment().contains("against")) verdict_status = 2;
}

// Runs after the program's own static destructors, which may still hold stages.
__attribute__((destructor)) void OnExit() {
  if (Debugger::Get() != nullptr)
    AsGuest([](Recorder& /*recorder*/) { Debugger::Get()->AtExit(); });
  if (ever_recorded) {
    AsGuest([](Recorder& recorder) {
      verdict_status = std::max(verdict_status, recorder.CloseAll(Ending::kFinished));
    });
  }
  if (lacks_trace) {
    Say("nothing was compared: STAGESCOPE_AGAINST needs STAGESCOPE_TRACE, a directory to record "
        "into");
    verdict_status = 2;
  }
  if (verdict_status == 0) return;
  // Registered this late, it runs once every library has flushed its files.
  const auto overrule = [](int status, void* /*unused*/) {
    if ((status & 0xFF) != 0) return;
    (void)std::fflush(nullptr);
    _exit(verdict_status);
  };
  on_exit(overrule, nullptr);
}

}  // namespace
}  // namespace stagescope

using stagescope::AsGuest;
using stagescope::CallStatus;
using stagescope::Form;
using stagescope::Recorder;

stagescope_call stagescope_begin(const stagescope_stage* stage) {
  const stagescope_call call = stagescope::QuickBegin<Form::kBare>(stage);
  return call != 0 ? call : stagescope::BeginInFull(stage);
}

void stagescope_capture(stagescope_call call, int32_t role, const stagescope_field* field) {
  // The thread's session then keeps no fields.
  if (call == 0 || QuickCall(stagescope::QuickThread<Form::kGeneral>(), call) != nullptr) return;
  AsGuest([&](Recorder& recorder) { recorder.Capture(call, role, field); });
  if (auto* debugger = stagescope::Debugger::Get()) debugger->AfterMark(call, role, field);
}

void stagescope_end(stagescope_call call) {
  if (call != 0 && !stagescope::QuickEnd<Form::kBare>(call)) stagescope::EndInFull(call);
}

void stagescope_fail(stagescope_call call) {
  if (call != 0) stagescope::EndAs(CallStatus::kFailed, call);
}

void stagescope_declare(stagescope_call call, int32_t kind, uint64_t bytes, uint64_t operations) {
  if (call != 0) {
    AsGuest([&](Recorder& recorder) { recorder.Declare(call, kind, bytes, operations); });
  }
}

void stagescope_on_stream(stagescope_call call, stagescope_stream stream) {
  stagescope_on_stream_of_(call, stream, -1);
}

void stagescope_on_stream_of_(stagescope_call call, stagescope_stream stream, int device) {
  if (call != 0) AsGuest([&](Recorder& recorder) { recorder.OnStream(call, stream, device); });
}

void stagescope_add_time(const stagescope_stage* stage, double seconds, int32_t kind,
                         uint64_t bytes, uint64_t operations) {
  if (stagescope_is_recording() == 0) return;
  AsGuest([&](Recorder& recorder) {
    const stagescope_call call = recorder.Begin(stage, seconds);
    if (call == 0) return;
    recorder.Declare(call, kind, bytes, operations);
    recorder.End(call, CallStatus::kEnded);
  });
}

void stagescope_set_profiling(const char* stages) {
  AsGuest([&](Recorder& recorder) {
    recorder.profiler().Select(stages == nullptr ? "" : stages);
    recorder.ProfilingChanged();
  });
}

void stagescope_read_times(stagescope_times_callback callback, void* user, int reset) {
  AsGuest([&](Recorder& recorder) {
    for (const stagescope_times& times : recorder.profiler().Read(reset != 0)) {
      if (callback != nullptr) callback(&times, user);
    }
  });
}

uint64_t stagescope_observe(stagescope_times_callback callback, void* user) {
  uint64_t observer = 0;
  if (callback == nullptr) return observer;
  AsGuest([&](Recorder& recorder) {
    observer = recorder.profiler().Observe(callback, user);
    recorder.ProfilingChanged();
  });
  return observer;
}

void stagescope_unobserve(uint64_t observer) {
  AsGuest([&](Recorder& recorder) {
    recorder.profiler().Unobserve(observer);
    recorder.ProfilingChanged();
  });
}

void stagescope_inject_clock_(uint64_t (*nanoseconds)()) { stagescope::Clock::Inject(nanoseconds); }

const char* stagescope_start(const char* trace, const char* const* options) {
  stagescope::ever_recorded = true;
  return AsGuest([&](Recorder& recorder) {
    recorder.Start(trace == nullptr ? "" : trace, stagescope::ReadOptions(options));
  });
}

const char* stagescope_finish() {
  return AsGuest([](Recorder& recorder) {
    if (const std::string failure = recorder.Finish(); !failure.empty()) {
      throw stagescope::Error(failure);
    }
  });
}

void stagescope_misuse_(stagescope_call call, const char* field, const char* fault) {
  if (call != 0) AsGuest([&](Recorder& recorder) { recorder.RefuseMark(call, field, fault); });
}

void stagescope_drop_outputs_(stagescope_call call) {
  stagescope::OpenCall* open = stagescope::CallSlots::Find(call);
  if (open != nullptr && !open->session->closed()) open->session->TakeOutputs(*open);
}

void stagescope_remark_(stagescope_call call, const char* text) {
  const stagescope::OpenCall* open = stagescope::CallSlots::Find(call);
  if (open == nullptr || open->session->closed()) return;
  AsGuest([&](Recorder& /*recorder*/) {
    open->session->Shielded(open, [&] { open->session->KeepRemark(text); });
  });
}

void stagescope_listen_(const void* hook) {
  stagescope::LiveLink::listener = static_cast<const stagescope::LiveHook*>(hook);
}

void stagescope_before_stop_(void (*flush)()) {
  AsGuest([&](Recorder& recorder) { recorder.SetFlushBeforeStop(flush); });
}
