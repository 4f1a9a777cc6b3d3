#include "profile/device_profile.hpp"

#include "base/enum_words.hpp"
#include "base/statistics.hpp"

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

void DeviceProfileBuilder::Add(const DeviceTime& time, StageKind kind, uint64_t exclusive_ns) {
  const Call& call = trace_.calls()[time.call];
  stages_[{call.process, call.stage}].push_back(
      {static_cast<double>(exclusive_ns) / 1e9, trace_.WorkOf(time.call).bytes,
       kind == StageKind::kNone ? StageKind::kCompute : kind});
  streams_[time.stream].Add(time.begin_ns, time.begin_ns + time.duration_ns);
  devices_[{call.process, trace_.streams[time.stream].clock}].Add(time.begin_ns,
                                                                  time.begin_ns + time.duration_ns);
}

DeviceProfile DeviceProfileBuilder::Finish() {
  DeviceProfile profile{.streams = streams_.size()};
  std::array<std::pair<double, double>, kStageKinds> moved{};  // Bytes, and their time.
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
  for (auto& [stream, work] : streams_) profile.work += static_cast<double>(work.Covered()) / 1e9;
  for (auto& [device, work] : devices_) profile.busy += static_cast<double>(work.Covered()) / 1e9;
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
