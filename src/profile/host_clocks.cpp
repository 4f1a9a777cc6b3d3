#include "profile/host_clocks.hpp"

#include <algorithm>
#include <map>

namespace stagescope {

HostClocks AlignHosts(const CallTimes& times) {
  const Trace& trace = times.trace();
  // Wide, since a damaged trace may claim any time.
  struct Span {
    WideInteger start = INT64_MAX;
    WideInteger end = INT64_MIN;
  };
  std::vector<uint64_t> lengths(trace.processes.size());
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    uint64_t& length = lengths[trace.calls()[id].process];
    length = std::max(length, times.EndNs(id));
  }
  std::map<std::string_view, Span> hosts;
  for (size_t i = 0; i < lengths.size(); ++i) {
    const Origin& origin = trace.processes[i].origin;
    Span& span = hosts[origin.host];
    span.start = std::min<WideInteger>(span.start, origin.started_unix_ns);
    span.end = std::max(span.end, WideInteger{origin.started_unix_ns} + lengths[i]);
  }
  WideInteger first_start = INT64_MAX;
  WideInteger last_start = INT64_MIN;
  WideInteger first_end = INT64_MAX;
  for (const auto& [host, span] : hosts) {
    first_start = std::min(first_start, span.start);
    last_start = std::max(last_start, span.start);
    first_end = std::min(first_end, span.end);
  }
  const bool overlap = last_start <= first_end;
  HostClocks clocks;
  for (const Process& process : trace.processes) {
    const WideInteger zero = overlap ? first_start : hosts[process.origin.host].start;
    clocks.start_ns.push_back(static_cast<uint64_t>(process.origin.started_unix_ns - zero));
  }
  if (hosts.size() > 1) {
    clocks.notices.push_back(
        {.kind = overlap ? Notice::Kind::kSeveralClocks : Notice::Kind::kClocksDisagree,
         .count = hosts.size(),
         .seconds = 1e-9 * static_cast<double>(last_start - first_start)});
  }
  return clocks;
}

}  // namespace stagescope
