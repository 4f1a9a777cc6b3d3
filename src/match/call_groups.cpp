#include "match/call_groups.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "base/enum_words.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"

namespace stagescope {
namespace {

constexpr uint32_t kSeveral = kNone - 1;

template <class RankOf>
RankRanges ByRank(size_t count, RankOf rank_of) {
  RankRanges ranges;
  for (uint32_t id = 0; id < count; ++id) {
    if (id == 0 || rank_of(id) != rank_of(id - 1)) ranges.emplace_back(id, id);
    ++ranges.back().second;
  }
  std::ranges::stable_sort(ranges, std::greater(),
                           [](const auto& range) { return range.second - range.first; });
  return ranges;
}

// A number for the start of each call's first placed field. A call without one has that of the
// calls inside it, if they agree; else kNone.
std::vector<uint32_t> RegionsOf(const Trace& trace) {
  std::map<Index, uint32_t> numbers;
  std::vector<uint32_t> regions(trace.calls().size(), kNone);
  std::vector<uint32_t> inside(trace.calls().size(), kNone);
  for (auto id = static_cast<CallId>(regions.size()); id-- > 0;) {
    regions[id] = inside[id];
    for (const CaptureId capture : trace.CapturesOf(id)) {
      const Placement& placement = trace.FieldOf(capture).placement;
      if (placement.empty()) continue;
      regions[id] = numbers.try_emplace(placement.start, numbers.size()).first->second;
      break;
    }
    const CallId parent = trace.calls()[id].parent;
    if (parent == kNone || regions[id] == kNone) continue;
    inside[parent] =
        inside[parent] == kNone || inside[parent] == regions[id] ? regions[id] : kSeveral;
  }
  std::ranges::replace(regions, kSeveral, kNone);
  return regions;
}

// The keys whose value varies within a stage, and never within one rank and region of it.
std::set<std::string> PartKeys(const Trace& trace, const std::vector<uint32_t>& regions) {
  const bool has_regions =
      std::ranges::any_of(regions, [](uint32_t region) { return region != kNone; });
  std::map<std::tuple<std::string, uint32_t, uint32_t, uint32_t>, MetaValue> in_part;
  std::map<std::pair<std::string, uint32_t>, MetaValue> in_stage;
  std::set<std::string> varying;
  std::set<std::string> counting;
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    if (has_regions && regions[id] == kNone) continue;
    const uint32_t stage = trace.calls()[id].stage;
    for (const auto& [key, value] : trace.InheritedMeta(id)) {
      if (counting.contains(key)) continue;
      if (in_stage.try_emplace({key, stage}, value).first->second != value) varying.insert(key);
      if (in_part.try_emplace({key, stage, trace.RankOf(id), regions[id]}, value).first->second !=
          value)
        counting.insert(key);
    }
  }
  std::erase_if(varying, [&](const std::string& key) { return counting.contains(key); });
  return varying;
}

}  // namespace

void MergedOrder::Visit(uint32_t item) {
  if (item == anchors_.size()) anchors_.push_back(is_first_ ? item : reached_);
  reached_ = std::max(reached_, anchors_[item]);
}

std::vector<uint32_t> MergedOrder::Positions() const {
  std::vector<uint32_t> order(anchors_.size());
  std::iota(order.begin(), order.end(), 0U);
  std::ranges::stable_sort(order, {}, [&](uint32_t item) { return anchors_[item]; });
  std::vector<uint32_t> positions(order.size());
  for (uint32_t position = 0; position < order.size(); ++position)
    positions[order[position]] = position;
  return positions;
}

std::string RanksText(const std::set<uint32_t>& ranks) {
  constexpr size_t kMostNamed = 8;
  if (ranks.size() > kMostNamed) return std::to_string(ranks.size()) + " ranks";
  const auto numbers = Transformed(ranks, [](uint32_t rank) { return std::to_string(rank); });
  return (ranks.size() == 1 ? "rank " : "ranks ") + Join(numbers, ", ");
}

RankRanges CapturesByRank(const Trace& trace) {
  return ByRank(trace.captures().size(),
                [&](CaptureId id) { return trace.RankOf(trace.CallOf(id)); });
}

CallGroups GroupCalls(const Trace& trace) {
  const std::vector<uint32_t> regions = RegionsOf(trace);
  CallGroups groups{.of_call = std::vector<uint32_t>(trace.calls().size()),
                    .part_keys = PartKeys(trace, regions)};
  std::unordered_map<std::string, std::vector<uint32_t>> by_step;
  MergedOrder order;
  for (const auto& [first, end] :
       ByRank(trace.calls().size(), [&](CallId id) { return trace.RankOf(id); })) {
    order.NextRank();
    std::unordered_map<std::string, size_t> repeats;
    for (CallId id = first; id < end; ++id) {
      std::string step = std::to_string(trace.calls()[id].stage);
      std::string part = std::to_string(regions[id]);
      for (const auto& [key, value] : trace.InheritedMeta(id)) {
        (groups.part_keys.contains(key) ? part : step) += '\0' + key + '=' + MetaText(value);
      }
      std::vector<uint32_t>& alike = by_step[step];
      const size_t repeat = repeats[step + '\n' + part]++;
      if (repeat == alike.size()) alike.push_back(groups.count++);
      order.Visit(groups.of_call[id] = alike[repeat]);
    }
  }
  const std::vector<uint32_t> positions = order.Positions();
  for (uint32_t& group : groups.of_call) group = positions[group];
  return groups;
}

std::vector<uint32_t> MomentsOf(const Trace& trace, const CallGroups& groups) {
  std::vector<std::array<uint32_t, 2>> items(groups.count, {kNone, kNone});
  std::vector<uint32_t> moments(trace.captures().size());
  uint32_t count = 0;
  MergedOrder order;
  const RankRanges ranks = CapturesByRank(trace);
  for (const auto& [first, end] : ranks) {
    order.NextRank();
    for (CaptureId id = first; id < end; ++id) {
      uint32_t& item = EntryFor(items[groups.of_call[trace.CallOf(id)]], trace.SideOf(id));
      if (item == kNone) item = count++;
      order.Visit(moments[id] = item);
    }
  }
  const std::vector<uint32_t> positions = order.Positions();
  for (const auto& [first, end] : ranks) {
    uint32_t reached = 0;
    for (CaptureId id = first; id < end; ++id)
      moments[id] = reached = std::max(reached, positions[moments[id]]);
  }
  return moments;
}

}  // namespace stagescope
