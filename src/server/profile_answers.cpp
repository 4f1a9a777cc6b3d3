#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "profile/host_clocks.hpp"
#include "report/places.hpp"
#include "report/profile_report.hpp"
#include "server/scene.hpp"

namespace stagescope {
namespace {

constexpr double kPixels = 1200;
constexpr size_t kMostLanes = 120;

struct LaneSpan {
  CallId call;
  double begin;
  double end;
  uint64_t calls;
};

// The spans of each depth of a thread or a stream, by process, stream, thread and depth.
// report/timeline.cpp needs no depths, since the viewers of its format nest a track's spans.
using Lanes =
    std::map<std::tuple<uint32_t, const StreamName*, uint32_t, uint32_t>, std::vector<LaneSpan>>;

Json LanesJson(const Trace& trace, const Lanes& lanes) {
  Json json = Json::array();
  for (const auto& [key, spans] : lanes) {
    if (json.size() == kMostLanes) break;
    const auto& [process, stream, thread, depth] = key;
    std::string name = stream != nullptr ? StreamLabel(*stream) : fmt::format("thread {}", thread);
    if (trace.processes.size() > 1) name = ProcessText(trace.processes[process]) + ", " + name;
    Json& lane = json.emplace_back(Json{{"name", name}, {"spans", Json::array()}});
    for (const auto& [id, begin, end, calls] : spans) {
      lane["spans"].push_back(
          {begin, end, trace.calls()[id].stage, trace.calls()[id].number, calls});
    }
  }
  return json;
}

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
  const HostClocks clocks = AlignHosts(times);
  const auto at = [&](CallId call, uint64_t ns) {
    return static_cast<double>(clocks.start_ns[trace.calls()[call].process] + ns);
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
  const double to = std::max(
      from + 1, range.size() == 2 ? static_cast<double>(range[1].value_or(0)) : last - first);
  const double pixel = (to - from) / kPixels;
  Lanes lanes;
  // In the order in which they begin. Those within a pixel of each other become one.
  const auto add = [&](const Lanes::key_type& lane, CallId call, double begin, double end) {
    if (end < from || begin > to) return;
    std::vector<LaneSpan>& spans = lanes[lane];
    if (spans.empty() || end - begin > 2 * pixel || end - spans.back().begin > 3 * pixel)
      spans.push_back({call, begin, end, 0});
    spans.back().end = std::max(spans.back().end, end);
    ++spans.back().calls;
  };
  // On its thread, and on streams.
  std::vector<std::array<uint32_t, 2>> depths(trace.calls().size());
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    const Call& call = trace.calls()[id];
    if (const CallId parent = call.parent; parent != kNone) {
      depths[id] = {trace.calls()[parent].thread == call.thread ? depths[parent][0] + 1 : 0,
                    depths[parent][1] + (trace.DeviceTimeOf(parent) != nullptr ? 1 : 0)};
    }
    add({call.process, nullptr, call.thread, depths[id][0]}, id, at(id, trace.BeginNs(id)) - first,
        at(id, times.EndNs(id)) - first);
    if (const DeviceTime* time = trace.DeviceTimeOf(id)) {
      const double begin = at(id, time->begin_ns) - first;
      add({call.process, &trace.streams[time->stream], 0, depths[id][1]}, id, begin,
          begin + static_cast<double>(time->duration_ns));
    }
  }
  return {{"lanes", LanesJson(trace, lanes)},
          {"is_cut", lanes.size() > kMostLanes},
          {"from", from},
          {"to", to},
          {"stages", trace.stages()}};
}

}  // namespace stagescope
