#include <mutex>
#include <utility>

#include "live/live_run.hpp"
#include "record/perturbation/live_hook.hpp"
#include "report/against.hpp"

namespace stagescope {
namespace {

// Never freed, since other threads may be in a stage when the recording closes.
struct Live {
  std::mutex mutex;
  std::unique_ptr<LiveRun> run;
  Origin origin;
  std::string trace;
};

template <class Work>
LiveReply ReplyAfter(Work work) noexcept {
  struct Texts {
    LiveOutcome outcome;
    std::string failure;
    std::vector<LiveBytes> arrays;
  };
  Texts* texts = nullptr;
  try {
    texts = &OfThisThread<Texts>([] {});
    *texts = {};
    try {
      work(texts->outcome);
      for (const std::string& array : texts->outcome.arrays)
        texts->arrays.push_back({array.data(), array.size()});
    } catch (const std::exception& error) {
      texts->failure = error.what();
    }
  } catch (...) {
    static constexpr char kFailure[] = "out of memory";
    return {.failure = {kFailure, sizeof kFailure - 1}};
  }
  const auto bytes = [](const std::string& text) { return LiveBytes{text.data(), text.size()}; };
  const LiveOutcome& outcome = texts->outcome;
  return {bytes(texts->failure), bytes(outcome.events), bytes(outcome.report), texts->arrays.data(),
          texts->arrays.size(),  outcome.replaced,      outcome.status};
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
    *live = new Live{.run = std::move(run), .origin = Decoded<Origin>(origin), .trace = trace};
  });
}

LiveReply Begin(void* live, LiveBytes begin, const char* path) {
  return WithRun(live,
                 [&](LiveRun& run, LiveOutcome&) { run.Begin(Decoded<BeginEvent>(begin), path); });
}

LiveReply TakeCapture(void* live, LiveBytes capture, LiveBytes field, const void* data,
                      bool writable) {
  return WithRun(live, [&](LiveRun& run, LiveOutcome& outcome) {
    run.Capture(Decoded<CaptureEvent>(capture), Decoded<FieldInfo>(field),
                static_cast<std::byte*>(const_cast<void*>(data)), writable, outcome);
  });
}

LiveReply Expect(void* live, uint64_t call) {
  return WithRun(live, [&](LiveRun& run, LiveOutcome& outcome) { run.Expect(call, outcome); });
}

LiveReply End(void* live, uint64_t call) {
  return WithRun(live, [&](LiveRun& run, LiveOutcome&) { run.End(call); });
}

LiveReply Close(void* handle, bool concludes) {
  return WithRun(handle, [&](LiveRun& /*run*/, LiveOutcome& outcome) {
    auto& [mutex, run, origin, trace] = *static_cast<Live*>(handle);
    run.reset();
    if (!concludes) return;
    const RecordSettings settings = RecordSettings::Parse(origin.options);
    const auto rank = origin.rank_count > 1 ? std::optional(origin.rank) : std::nullopt;
    std::tie(outcome.status, outcome.report) = ConcludeAgainst(trace, settings, rank);
  });
}

}  // namespace

extern "C" __attribute__((visibility("default"))) const LiveHook stagescope_live_hook_ = {
    STAGESCOPE_VERSION, Open, Begin, TakeCapture, Expect, End, Close};

}  // namespace stagescope
