#include "server/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "profile/host_clocks.hpp"
#include "report/places.hpp"

namespace stagescope {
namespace {

constexpr double kTimelinePixels = 1200;
constexpr size_t kMostLanes = 32;

// Calls that lie within a few pixels of each other.
struct Cluster {
  CallId call;
  double begin;
  double end;
  uint64_t calls = 0;
  bool has_failed = false;
};

// With as many digits as tell a time from one that is `width` away.
std::string MomentText(double ns, double width) {
  if (ns < 20 * width) return TimeText(ns / 1e9);
  const int digits = std::clamp(11 - static_cast<int>(std::log10(width)), 0, 9);
  return fmt::format("{:.{}f} s", ns / 1e9, digits);
}

}  // namespace

Timeline::Timeline(const CallTimes& times) : trace_(times.trace()) {
  if (trace_.calls().empty()) throw Error("the trace has no calls");
  const HostClocks clocks = AlignHosts(times);
  has_several_hosts_ = !clocks.notices.empty();
  const auto add = [&](const Lane& lane, CallId call, uint64_t begin_ns, uint64_t length_ns) {
    std::vector<Bar>& bars = lanes_[lane];
    auto begin = static_cast<double>(clocks.start_ns[lane.process] + begin_ns);
    // An added time has a length, and no start of its own.
    if (lane.kind == Lane::kAdded && !bars.empty()) begin = std::max(begin, bars.back().end);
    bars.push_back({call, begin, begin + static_cast<double>(length_ns)});
    first_ = std::min(first_, begin);
    last_ = std::max(last_, bars.back().end);
  };
  // On its thread, and on streams.
  std::vector<std::array<uint32_t, 2>> depths(trace_.calls().size());
  for (CallId id = 0; id < trace_.calls().size(); ++id) {
    const Call& call = trace_.calls()[id];
    if (const CallId parent = call.parent; parent != kNone) {
      depths[id] = {trace_.calls()[parent].thread == call.thread ? depths[parent][0] + 1 : 0,
                    depths[parent][1] + (trace_.DeviceTimeOf(parent) != nullptr ? 1 : 0)};
    }
    const uint64_t begin = trace_.BeginNs(id);
    if (const auto added = trace_.WorkOf(id).added_ns) {
      add({call.process, Lane::kAdded, call.thread, 0}, id, begin, *added);
    } else {
      add({call.process, Lane::kThread, call.thread, depths[id][0]}, id, begin,
          std::max(times.EndNs(id), begin) - begin);
    }
    if (const DeviceTime* time = trace_.DeviceTimeOf(id)) {
      add({call.process, Lane::kStream, time->stream, depths[id][1]}, id, time->begin_ns,
          time->duration_ns);
    }
  }
}

std::string Timeline::NameOf(const Lane& lane) const {
  const Process& process = trace_.processes[lane.process];
  std::string name = trace_.processes.size() > 1 ? ProcessText(process) : "";
  if (has_several_hosts_) name += " on " + process.origin.host;
  if (!name.empty()) name += ", ";
  if (lane.kind == Lane::kStream) return name + StreamLabel(trace_.streams[lane.number]);
  return fmt::format("{}thread {}{}", name, lane.number,
                     lane.kind == Lane::kAdded ? ", added times, end to end" : "");
}

Json Timeline::Within(const Query& query, const std::vector<std::string>& coloured) const {
  const auto range = query.Integers("range");
  const double from = range.size() == 2 ? static_cast<double>(range[0].value_or(0)) : 0;
  const double to = std::max(
      from + 1, range.size() == 2 ? static_cast<double>(range[1].value_or(0)) : last_ - first_);
  const double pixel = (to - from) / kTimelinePixels;
  const std::optional<int64_t> rank = query.Integer("only");
  Json lanes = Json::array();
  size_t left_out = 0;
  std::map<uint32_t, size_t> shown_stages;
  Json stages = Json::array();
  for (const auto& [lane, bars] : lanes_) {
    if (rank && trace_.processes[lane.process].origin.rank != *rank) continue;
    if (lanes.size() == query.Most(kMostLanes)) {
      ++left_out;
      continue;
    }
    std::vector<Cluster> clusters;
    for (const Bar& bar : bars) {
      const double begin = bar.begin - first_;
      const double end = bar.end - first_;
      if (end < from || begin > to) continue;
      if (clusters.empty() || end - begin > 2 * pixel || end - clusters.back().begin > 4 * pixel)
        clusters.push_back({bar.call, begin, end});
      Cluster& cluster = clusters.back();
      cluster.end = std::max(cluster.end, end);
      cluster.has_failed |= trace_.calls()[bar.call].status != CallStatus::kEnded;
      ++cluster.calls;
    }
    Json spans = Json::array();
    for (const auto& [id, begin, end, calls, has_failed] : clusters) {
      const uint32_t stage = trace_.calls()[id].stage;
      const auto [known, is_new] = shown_stages.try_emplace(stage, stages.size());
      if (is_new) {
        const auto at = std::ranges::find(coloured, trace_.PathOf(id));
        const auto colour = at - coloured.begin() + (at == coloured.end() ? stage : 0);
        stages.push_back({{"path", trace_.PathOf(id)}, {"colour", colour}});
      }
      const std::string words = fmt::format(
          "#{}{}: {}{}", trace_.calls()[id].number,
          calls > 1 ? " and " + Counted(calls - 1, "more call") : "", TimeText((end - begin) / 1e9),
          has_failed ? "; ended by an exception, or never" : "");
      spans.push_back({begin, end, known->second, words, has_failed});
    }
    lanes.push_back({{"name", NameOf(lane)}, {"spans", std::move(spans)}});
  }
  return {{"lanes", std::move(lanes)},
          {"left_out", left_out},
          {"from", from},
          {"to", to},
          {"axis", Words{MomentText(from, to - from), TimeText((to - from) / 1e9) + " across",
                         MomentText(to, to - from)}},
          {"stages", std::move(stages)}};
}

}  // namespace stagescope
