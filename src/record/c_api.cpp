#include <stagescope/stagescope.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <string_view>

#include "base/float_environment.hpp"
#include "record/recorder.hpp"

int stagescope_recording_ = 0;

namespace stagescope {
namespace {

// Runs `work` on the recorder and leaves no mark on the caller. Returns the message of an
// exception.
template <class Work>
const char* AsGuest(Work work) noexcept {
  const int saved_errno = errno;
  const char* failure = nullptr;
  try {
    const DefaultFloatEnvironment environment;
    try {
      work(Recorder::Instance());
    } catch (const std::exception& error) {
      thread_local std::string message;
      message = error.what();
      failure = message.c_str();
    }
  } catch (...) {
    failure = "out of memory";
  }
  errno = saved_errno;
  return failure;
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

__attribute__((constructor)) void OnLoad() {
  const char* trace = std::getenv("STAGESCOPE_TRACE");
  if (trace == nullptr || *trace == '\0') return;
  ever_recorded = true;
  const char* failure = AsGuest([&](Recorder& recorder) { recorder.RecordFromEnvironment(trace); });
  if (failure != nullptr) Say(std::string(failure) + ". Nothing is recorded");
}

// Runs after the program's own static destructors, which may still hold stages.
__attribute__((destructor)) void OnExit() {
  if (ever_recorded) AsGuest([](Recorder& recorder) { recorder.CloseAtExit(); });
}

}  // namespace
}  // namespace stagescope

using stagescope::AsGuest;
using stagescope::CallStatus;
using stagescope::Recorder;

stagescope_call stagescope_begin(const stagescope_stage* stage) {
  stagescope_call call = 0;
  if (stagescope_is_recording() != 0) {
    AsGuest([&](Recorder& recorder) { call = recorder.Begin(stage); });
  }
  return call;
}

void stagescope_capture(stagescope_call call, int32_t role, const stagescope_field* field) {
  if (call != 0) AsGuest([&](Recorder& recorder) { recorder.Capture(call, role, field); });
}

void stagescope_end(stagescope_call call) {
  if (call != 0) AsGuest([&](Recorder& recorder) { recorder.End(call, CallStatus::kEnded); });
}

void stagescope_fail(stagescope_call call) {
  if (call != 0) AsGuest([&](Recorder& recorder) { recorder.End(call, CallStatus::kFailed); });
}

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

void stagescope_before_stop_(void (*flush)()) {
  AsGuest([&](Recorder& recorder) { recorder.SetFlushBeforeStop(flush); });
}
