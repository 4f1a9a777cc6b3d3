#include "analysis/device_profile.hpp"

#include "base/statistics.hpp"

namespace stagescope {

double DeviceProfile::TransferShare() const {
  double all = 0;
  for (const Kind& kind : by_kind) all += kind.seconds;
  double transfers = 0;
  for (const StageKind kind : {StageKind::kUpload, StageKind::kDownload, StageKind::kExchange}) {
    transfers += by_kind[static_cast<size_t>(kind)].seconds;
  }
  return all > 0 ? transfers / all : 0;
}

void DeviceProfileBuilder::Add(const DeviceTime& time, StageKind kind, uint64_t exclusive_ns) {
  const Call& call = trace_.calls[time.call];
  stages_[{call.process, call.stage}].push_back(
      {static_cast<double>(exclusive_ns) / 1e9, trace_.WorkOf(time.call).bytes,
       kind == StageKind::kNone ? StageKind::kCompute : kind});
  streams_[time.stream].Add(time.begin_ns, time.begin_ns + time.duration_ns);
  devices_[{call.process, trace_.streams[time.stream].clock}].Add(time.begin_ns,
                                                                  time.begin_ns + time.duration_ns);
}

DeviceProfile DeviceProfileBuilder::Finish() {
  DeviceProfile profile{.streams = streams_.size()};
  std::array<std::pair<double, double>, kStageKindNames.size()> moved{};  // Bytes, and their time.
  for (auto& [stage, samples] : stages_) {
    std::vector<double> later;
    for (const Sample& sample : std::span(samples).subspan(1)) later.push_back(sample.seconds);
    // A first call that handles more than the next is no slower for being the first.
    if (!later.empty() && samples[0].bytes <= samples[1].bytes) {
      const double extra = std::max(samples[0].seconds - Statistics::Of(later).median, 0.0);
      samples[0].seconds -= extra;
      profile.startup += extra;
    }
    for (const auto& [seconds, bytes, kind] : samples) {
      profile.by_kind[static_cast<size_t>(kind)].seconds += seconds;
      if (bytes == 0) continue;
      moved[static_cast<size_t>(kind)].first += static_cast<double>(bytes);
      moved[static_cast<size_t>(kind)].second += seconds;
    }
  }
  for (size_t kind = 0; kind < moved.size(); ++kind) {
    if (moved[kind].second > 0)
      profile.by_kind[kind].bytes_per_second = moved[kind].first / moved[kind].second;
  }
  for (auto& [stream, work] : streams_) profile.work += static_cast<double>(work.Covered()) / 1e9;
  for (auto& [device, work] : devices_) profile.busy += static_cast<double>(work.Covered()) / 1e9;
  return profile;
}

std::vector<std::string> DeviceWarnings(const Trace& trace) {
  std::vector<std::string> warnings;
  if (std::ranges::all_of(trace.work,
                          [](const Work& work) { return work.device == DeviceUse::kNone; })) {
    return warnings;
  }
  std::map<DeviceUse, std::pair<CallId, uint64_t>> untimed;  // The first, and how many.
  for (CallId id = 0; id < trace.calls.size(); ++id) {
    const DeviceUse use = trace.WorkOf(id).device;
    if (use != DeviceUse::kNone && trace.DeviceTimeOf(id) == nullptr)
      ++untimed.try_emplace(use, id, 0).first->second.second;
  }
  for (const auto& [use, calls] : untimed) {
    constexpr std::array kWhy = {
        "",
        " has no device time, and shows the host's: its queue does not profile, it began before "
        "the device was set up, or the device failed or was reset",
        " was captured into a graph: not timed on the device and not checked. Put a stage around "
        "the graph's launch",
        " launches kernels and is on no stream, so unless it waits for them it shows only the time "
        "to enqueue them"};
    warnings.push_back(
        trace.SelectorOf(calls.first).Text() + kWhy[static_cast<size_t>(use)] +
        (calls.second > 1 ? " (and " + std::to_string(calls.second - 1) + " more alike)" : ""));
  }
  if (trace.RecordedWith("check-device")) {
    warnings.emplace_back(
        "--check-device waited around each launch, so the times are too long and nothing overlaps");
  } else if (trace.processes.front().origin.level != Level::kTime && !trace.captures.empty()) {
    warnings.emplace_back(
        "reading fields waited for the streams, so they overlap less than under --level time");
  }
  return warnings;
}

}  // namespace stagescope
