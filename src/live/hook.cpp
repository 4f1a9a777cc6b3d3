#include <mutex>
#include <utility>

#include "live/live_run.hpp"
#include "record/live_hook.hpp"

namespace stagescope {
namespace {

// Never freed, since other threads may be in a stage when the recording closes.
struct Live {
  std::mutex mutex;
  std::unique_ptr<LiveRun> run;
};

template <class Event>
Event Decoded(LiveBytes bytes) {
  Event event;
  DecodeEvent({bytes.data, bytes.size}, event);
  return event;
}

template <class Work>
LiveReply ReplyAfter(Work work) noexcept {
  // Not destroyed with the thread: the last reply is given while the program exits.
  struct Texts {
    LiveOutcome outcome;
    std::string failure;
  };
  thread_local Texts* texts = nullptr;
  try {
    if (texts == nullptr) texts = new Texts;
    *texts = {};
    try {
      work(texts->outcome);
    } catch (const std::exception& error) {
      texts->failure = error.what();
    }
  } catch (...) {
    static constexpr char kFailure[] = "out of memory";
    return {.failure = {kFailure, sizeof kFailure - 1}};
  }
  const auto bytes = [](const std::string& text) { return LiveBytes{text.data(), text.size()}; };
  const LiveOutcome& outcome = texts->outcome;
  return {bytes(texts->failure), bytes(outcome.notes), bytes(outcome.report), outcome.replaced,
          outcome.stop};
}

template <class Work>
LiveReply WithRun(void* handle, Work work) noexcept {
  return ReplyAfter([&](LiveOutcome& outcome) {
    Live& live = *static_cast<Live*>(handle);
    const std::scoped_lock lock(live.mutex);
    if (live.run) work(*live.run, outcome);
  });
}

LiveReply Open(void** live, LiveBytes origin, const char* trace, bool judges) {
  return ReplyAfter([&](LiveOutcome&) {
    auto run = std::make_unique<LiveRun>(Decoded<Origin>(origin), trace, judges);
    *live = new Live{.run = std::move(run)};
  });
}

LiveReply Begin(void* live, LiveBytes begin, const char* path, LiveBytes site) {
  return WithRun(live, [&](LiveRun& run, LiveOutcome&) {
    run.Begin(Decoded<BeginEvent>(begin), path, Decoded<Site>(site));
  });
}

LiveReply TakeCapture(void* live, LiveBytes capture, LiveBytes field, const void* data,
                      bool writable) {
  return WithRun(live, [&](LiveRun& run, LiveOutcome& outcome) {
    run.Capture(Decoded<CaptureEvent>(capture), Decoded<FieldInfo>(field),
                static_cast<std::byte*>(const_cast<void*>(data)), writable, outcome);
  });
}

LiveReply End(void* live, uint64_t call) {
  return WithRun(live, [&](LiveRun& run, LiveOutcome&) { run.End(call); });
}

LiveReply Close(void* live, bool whole) {
  return WithRun(live, [&](LiveRun& /*run*/, LiveOutcome& outcome) {
    std::exchange(static_cast<Live*>(live)->run, nullptr)->Close(whole, outcome);
  });
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const LiveHook stagescope_live_hook_ = {STAGESCOPE_VERSION, Open, Begin, TakeCapture, End, Close};

}  // namespace stagescope
