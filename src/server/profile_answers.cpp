#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "report/places.hpp"
#include "report/profile_report.hpp"
#include "server/scene.hpp"

namespace stagescope {
namespace {

constexpr double kPixels = 1200;
constexpr size_t kMostLanes = 120;

// The spans of one depth of a thread or a stream. Those within a pixel of each other become one.
// report/timeline.cpp needs no depths, since the viewers of its format nest a track's spans.
class Lanes {
 public:
  Lanes(const Trace& trace, double from, double to) : trace_(trace), from_(from), to_(to) {}

  // In the order in which they begin.
  void Add(CallId call, const StreamName* stream, uint32_t depth, double begin, double end) {
    if (end < from_ || begin > to_) return;
    const Call& details = trace_.calls()[call];
    auto& spans = lanes_[{details.process, stream, stream == nullptr ? details.thread : 0, depth}];
    const double pixel = (to_ - from_) / kPixels;
    if (spans.empty() || end - begin > 2 * pixel || end - spans.back().begin > 3 * pixel) {
      spans.push_back({call, begin, end, 1});
      return;
    }
    spans.back().end = std::max(spans.back().end, end);
    ++spans.back().calls;
  }

  [[nodiscard]] Json ToJson() const {
    Json lanes = Json::array();
    for (const auto& [key, spans] : lanes_) {
      if (lanes.size() == kMostLanes) break;
      const auto& [process, stream, thread, depth] = key;
      std::string name =
          stream != nullptr ? StreamLabel(*stream) : fmt::format("thread {}", thread);
      if (trace_.processes.size() > 1) {
        name = fmt::format("{}, {}", ProcessText(trace_.processes[process]), name);
      }
      Json& lane = lanes.emplace_back(Json{{"name", name}, {"spans", Json::array()}});
      for (const Span& span : spans) {
        lane["spans"].push_back({span.begin, span.end, trace_.calls()[span.call].stage,
                                 trace_.calls()[span.call].number, span.calls});
      }
    }
    return {{"lanes", lanes},
            {"is_cut", lanes_.size() > kMostLanes},
            {"from", from_},
            {"to", to_},
            {"stages", trace_.stages()}};
  }

 private:
  struct Span {
    CallId call;
    double begin;
    double end;
    uint64_t calls;
  };

  const Trace& trace_;
  double from_;
  double to_;
  std::map<std::tuple<uint32_t, const StreamName*, uint32_t, uint32_t>, std::vector<Span>> lanes_;
};

}  // namespace

Json ProfileAnswer(const Scene& scene, const Query& /*query*/) {
  const Profile profile = BuildProfile(scene.TimesOf(scene.recorded_run()), {});
  if (scene.reference() == nullptr) return Json::parse(ProfileJson(profile, nullptr));
  try {
    const Profile other = BuildProfile(scene.TimesOf(*scene.reference()), {});
    const ProfileComparison comparison = CompareProfiles(profile, other, std::nullopt);
    return Json::parse(ProfileJson(profile, &comparison));
  } catch (const Error& error) {
    Json json = Json::parse(ProfileJson(profile, nullptr));
    json["notes"].push_back(error.what());
    return json;
  }
}

// Times are in nanoseconds from the first call.
Json TimelineAnswer(const Scene& scene, const Query& query) {
  const Trace& trace = query.Text("of") == "reference" && scene.reference() != nullptr
                           ? *scene.reference()
                           : scene.recorded_run();
  const CallTimes& times = scene.TimesOf(trace);
  const auto start_of = [&](CallId call) {
    return trace.ProcessOf(call).origin.started_unix_ns - trace.processes[0].origin.started_unix_ns;
  };
  const auto at = [&](CallId call, uint64_t ns) {
    return static_cast<double>(start_of(call)) + static_cast<double>(ns);
  };
  double first = HUGE_VAL;
  double last = -HUGE_VAL;
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    first = std::min(first, at(id, trace.BeginNs(id)));
    last = std::max(last, at(id, times.EndNs(id)));
  }
  for (const DeviceTime& time : trace.device_times)
    last = std::max(last, at(time.call, time.begin_ns + time.duration_ns));
  if (first > last) throw Error("the trace has no calls");
  const auto range = query.Integers("range");
  const double from = range.size() == 2 ? static_cast<double>(range[0].value_or(0)) : 0;
  const double to = range.size() == 2 ? static_cast<double>(range[1].value_or(0)) : last - first;
  Lanes lanes(trace, from, std::max(to, from + 1));
  // On its thread, and on streams.
  std::vector<std::array<uint32_t, 2>> depths(trace.calls().size());
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    const Call& call = trace.calls()[id];
    if (const CallId parent = call.parent; parent != kNone) {
      depths[id] = {trace.calls()[parent].thread == call.thread ? depths[parent][0] + 1 : 0,
                    depths[parent][1] + (trace.DeviceTimeOf(parent) != nullptr ? 1 : 0)};
    }
    lanes.Add(id, nullptr, depths[id][0], at(id, trace.BeginNs(id)) - first,
              at(id, times.EndNs(id)) - first);
    if (const DeviceTime* time = trace.DeviceTimeOf(id)) {
      const double begin = at(id, time->begin_ns) - first;
      lanes.Add(id, &trace.streams[time->stream], depths[id][1], begin,
                begin + static_cast<double>(time->duration_ns));
    }
  }
  return lanes.ToJson();
}

}  // namespace stagescope
