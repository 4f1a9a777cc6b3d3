#include "profile/device_profile.hpp"

#include <map>

#include "base/enum_words.hpp"
#include "base/statistics.hpp"
#include "profile/intervals.hpp"

namespace stagescope {

double DeviceProfile::TransferShare() const {
  double all = 0;
  for (const Kind& kind : by_kind) all += kind.seconds;
  double transfers = 0;
  for (const StageKind kind : {StageKind::kUpload, StageKind::kDownload, StageKind::kExchange}) {
    transfers += EntryFor(by_kind, kind).seconds;
  }
  return all > 0 ? transfers / all : 0;
}

DeviceProfile ProfileDevices(const Trace& trace, const std::vector<DeviceCall>& calls) {
  std::map<std::pair<uint32_t, uint32_t>, std::vector<DeviceCall>> stages;  // By process and stage.
  std::map<uint32_t, Intervals> streams;
  std::map<std::pair<uint32_t, uint32_t>, Intervals> devices;  // By process and clock.
  for (const DeviceCall& sample : calls) {
    const DeviceTime& time = *sample.time;
    const Call& call = trace.calls()[time.call];
    const uint64_t end = time.begin_ns + time.duration_ns;
    stages[{call.process, call.stage}].push_back(sample);
    streams[time.stream].Add(time.begin_ns, end);
    devices[{call.process, trace.streams[time.stream].clock}].Add(time.begin_ns, end);
  }
  const auto bytes_of = [&](const DeviceTime* time) { return trace.WorkOf(time->call).bytes; };
  DeviceProfile profile{.streams = streams.size()};
  std::array<std::pair<double, double>, kStageKinds> moved{};  // Bytes, and their time.
  for (auto& [stage, samples] : stages) {
    std::vector<double> later;
    for (const DeviceCall& sample : std::span(samples).subspan(1)) later.push_back(sample.seconds);
    // A first call that handles more than the next is no slower for being the first.
    if (!later.empty() && bytes_of(samples[0].time) <= bytes_of(samples[1].time)) {
      const double extra = std::max(samples[0].seconds - Statistics::Of(later).median, 0.0);
      samples[0].seconds -= extra;
      profile.startup += extra;
    }
    for (const auto& [time, kind, seconds] : samples) {
      const uint64_t bytes = bytes_of(time);
      EntryFor(profile.by_kind, kind).seconds += seconds;
      if (bytes == 0) continue;
      EntryFor(moved, kind).first += static_cast<double>(bytes);
      EntryFor(moved, kind).second += seconds;
    }
  }
  for (size_t kind = 0; kind < moved.size(); ++kind) {
    if (moved[kind].second > 0)
      profile.by_kind[kind].bytes_per_second = moved[kind].first / moved[kind].second;
  }
  for (auto& [stream, work] : streams) profile.work += static_cast<double>(work.Covered()) / 1e9;
  for (auto& [device, work] : devices) profile.busy += static_cast<double>(work.Covered()) / 1e9;
  return profile;
}

Notices DeviceNotices(const Trace& trace) {
  using enum Notice::Kind;
  Notices notices;
  bool uses_device = false;
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    const DeviceUse use = trace.WorkOf(id).device;
    if (use == DeviceUse::kNone) continue;
    uses_device = true;
    constexpr std::array kWhy = {kNoDeviceTime, kNoDeviceTime, kInGraph, kOnNoStream};
    if (trace.DeviceTimeOf(id) == nullptr)
      CountIn(notices, {.kind = EntryFor(kWhy, use), .trace = &trace, .call = id});
  }
  if (uses_device && trace.RecordedWith("check-device")) {
    notices.push_back({kWaitedForLaunches});
  } else if (uses_device && !trace.captures().empty()) {
    notices.push_back({kWaitedForFields});
  }
  return notices;
}

}  // namespace stagescope
