#include "nonfinite/exchanges.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "match/call_groups.hpp"

namespace stagescope {
namespace {

// The exchange that wrote a capture: its own call, or for an input one without fields just
// before.
CallId ExchangeBehind(const LineageGraph& graph, CaptureId id) {
  const Trace& trace = graph.trace();
  const Capture& capture = trace.captures()[id];
  const auto is_exchange = [&](CallId call) {
    return trace.WorkOf(call).kind == StageKind::kExchange;
  };
  if (capture.side == Side::kOutput) {
    CallId call = capture.call;
    while (call != kNone && !is_exchange(call)) call = trace.calls()[call].parent;
    return call;
  }
  for (CallId call = capture.call; call-- > 0;) {
    if (trace.RankOf(call) != trace.RankOf(capture.call)) break;
    const auto fields = trace.CapturesOf(call);
    if (std::ranges::any_of(
            fields, [&](CaptureId other) { return graph.NameOf(other) == graph.NameOf(id); }))
      break;
    if (is_exchange(call)) return call;
  }
  return kNone;
}

// Without marked inputs, it may have sent anything.
bool MayHaveSent(const LineageGraph& graph, CallId exchange, Family family) {
  const Trace& trace = graph.trace();
  return !graph.Has(exchange, Side::kInput) ||
         std::ranges::any_of(trace.CapturesOf(exchange), [&](CaptureId id) {
           return trace.SideOf(id) == Side::kInput && graph.CountOf(id, family) > 0;
         });
}

}  // namespace

BirthsAcrossRanks FollowExchanges(const LineageGraph& graph, const std::vector<Birth>& births) {
  BirthsAcrossRanks result{std::vector<uint32_t>(births.size()),
                           std::vector<uint32_t>(births.size(), kNone)};
  std::iota(result.order.begin(), result.order.end(), 0U);
  const Trace& trace = graph.trace();
  if (!trace.has_several_ranks() || births.empty()) return result;
  const CallGroups groups = GroupCalls(trace);
  const std::vector<uint32_t> moments = MomentsOf(trace, groups);
  std::ranges::stable_sort(result.order, {},
                           [&](uint32_t id) { return moments[births[id].capture]; });
  std::map<uint32_t, std::vector<CallId>> exchanges;  // By group.
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    if (trace.WorkOf(id).kind == StageKind::kExchange) exchanges[groups.of_call[id]].push_back(id);
  }
  std::map<std::pair<uint32_t, Family>, uint32_t> latest;  // The birth so far, by rank.
  // The nearest rank that had such cells, and the latest birth there.
  const auto sender_in = [&](CallId exchange, uint32_t rank, Family family) {
    uint32_t sender = kNone;
    int64_t nearest = INT64_MAX;
    for (const CallId other : exchanges.at(groups.of_call[exchange])) {
      const auto held = latest.find({trace.RankOf(other), family});
      const int64_t distance = std::abs(int64_t{trace.RankOf(other)} - rank);
      if (distance == 0 || distance >= nearest || held == latest.end() ||
          !MayHaveSent(graph, other, family))
        continue;
      sender = result.sender[held->second] == kNone ? held->second : result.sender[held->second];
      nearest = distance;
    }
    return sender;
  };
  for (const uint32_t id : result.order) {
    const Birth& birth = births[id];
    if (birth.withdrawn) continue;
    const uint32_t rank = trace.RankOf(trace.CallOf(birth.capture));
    uint32_t& sender = result.sender[id];
    if (const CallId exchange = ExchangeBehind(graph, birth.capture); exchange != kNone)
      sender = sender_in(exchange, rank, FamilyOf(birth.kind));
    // Cells that arrived in a halo show only when a later stage reads them.
    if (sender == kNone && birth.follows != kNone && birth.on_top && births[birth.follows].expected)
      sender = result.sender[birth.follows];
    if (sender != kNone || !birth.expected) latest[{rank, FamilyOf(birth.kind)}] = id;
  }
  return result;
}

}  // namespace stagescope
