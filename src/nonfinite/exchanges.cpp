#include "nonfinite/exchanges.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "match/call_groups.hpp"

namespace stagescope {
namespace {

class Follower {
 public:
  Follower(const LineageGraph& graph, const std::vector<Birth>& births, BirthsAcrossRanks& result)
      : graph_(graph),
        trace_(graph.trace()),
        births_(births),
        result_(result),
        groups_(GroupCalls(trace_)),
        moments_(MomentsOf(trace_, groups_)) {
    for (CallId id = 0; id < trace_.calls().size(); ++id) {
      if (trace_.WorkOf(id).kind == StageKind::kExchange)
        exchanges_[groups_.of_call[id]].push_back(id);
    }
  }

  void Run() {
    std::ranges::stable_sort(result_.order, {},
                             [&](uint32_t id) { return moments_[births_[id].capture]; });
    for (const uint32_t id : result_.order) {
      const Birth& birth = births_[id];
      if (birth.withdrawn) continue;
      uint32_t& sender = result_.sender[id];
      if (const CallId exchange = ExchangeBehind(birth.capture); exchange != kNone)
        sender = SenderOf(birth, exchange);
      // Cells that arrived in a halo show only when a later stage reads them.
      if (sender == kNone && birth.follows != kNone && birth.on_top &&
          births_[birth.follows].expected) {
        sender = result_.sender[birth.follows];
      }
      if (sender != kNone || !birth.expected)
        held_[{RankOf(birth), FamilyOf(birth.kind)}].push_back(id);
    }
  }

 private:
  [[nodiscard]] uint32_t RankOf(const Birth& birth) const {
    return trace_.RankOf(trace_.CallOf(birth.capture));
  }

  // The exchange that wrote a capture: its own call, or for an input one without fields just
  // before.
  [[nodiscard]] CallId ExchangeBehind(CaptureId id) const {
    const Capture& capture = trace_.captures()[id];
    const auto is_exchange = [&](CallId call) {
      return trace_.WorkOf(call).kind == StageKind::kExchange;
    };
    if (capture.side == Side::kOutput) {
      CallId call = capture.call;
      while (call != kNone && !is_exchange(call)) call = trace_.calls()[call].parent;
      return call;
    }
    for (CallId call = capture.call; call-- > 0;) {
      if (trace_.RankOf(call) != trace_.RankOf(capture.call)) break;
      const auto fields = trace_.CapturesOf(call);
      if (std::ranges::any_of(
              fields, [&](CaptureId other) { return graph_.NameOf(other) == graph_.NameOf(id); }))
        break;
      if (is_exchange(call)) return call;
    }
    return kNone;
  }

  // Without marked inputs, it may have sent anything.
  [[nodiscard]] bool MayHaveSent(CallId exchange, Family family) const {
    return !graph_.Has(exchange, Side::kInput) ||
           std::ranges::any_of(trace_.CapturesOf(exchange), [&](CaptureId id) {
             return trace_.SideOf(id) == Side::kInput && graph_.CountOf(id, family) > 0;
           });
  }

  // The nearest rank that had such cells, and the latest birth there.
  [[nodiscard]] uint32_t SenderOf(const Birth& birth, CallId exchange) const {
    const Family family = FamilyOf(birth.kind);
    uint32_t sender = kNone;
    int64_t nearest = 0;
    for (const CallId other : exchanges_.at(groups_.of_call[exchange])) {
      const auto held = held_.find({trace_.RankOf(other), family});
      const int64_t distance = std::abs(int64_t{trace_.RankOf(other)} - RankOf(birth));
      if (distance == 0 || held == held_.end() || (sender != kNone && distance >= nearest) ||
          !MayHaveSent(other, family))
        continue;
      const uint32_t latest = held->second.back();
      sender = result_.sender[latest] == kNone ? latest : result_.sender[latest];
      nearest = distance;
    }
    return sender;
  }

  const LineageGraph& graph_;
  const Trace& trace_;
  const std::vector<Birth>& births_;
  BirthsAcrossRanks& result_;
  CallGroups groups_;
  std::vector<uint32_t> moments_;
  std::map<uint32_t, std::vector<CallId>> exchanges_;  // By group.
  std::map<std::pair<uint32_t, Family>, std::vector<uint32_t>>
      held_;  // The births so far, by rank.
};

}  // namespace

BirthsAcrossRanks FollowExchanges(const LineageGraph& graph, const std::vector<Birth>& births) {
  BirthsAcrossRanks result{std::vector<uint32_t>(births.size()),
                           std::vector<uint32_t>(births.size(), kNone)};
  std::iota(result.order.begin(), result.order.end(), 0U);
  if (graph.trace().has_several_ranks() && !births.empty()) Follower(graph, births, result).Run();
  return result;
}

}  // namespace stagescope
