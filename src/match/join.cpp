#include "match/join.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "match/call_groups.hpp"
#include "match/joined_fields.hpp"

namespace stagescope {
namespace {

// The placed fields of each rank, each once.
std::map<uint32_t, std::set<uint32_t>> PlacedFields(const Trace& trace) {
  std::map<uint32_t, std::set<uint32_t>> fields;
  for (const Capture& capture : trace.captures()) {
    if (!trace.fields()[capture.field].placement.empty())
      fields[trace.RankOf(capture.call)].insert(capture.field);
  }
  return fields;
}

uint32_t RankCount(const Trace& trace) {
  uint32_t count = 0;
  for (const Process& process : trace.processes)
    count = std::max({count, process.origin.rank_count, process.origin.rank + 1});
  return count;
}

// Whatever the names, and the order of the axes.
std::set<std::multiset<std::array<int64_t, 3>>> Regions(const Trace& trace,
                                                        const std::set<uint32_t>& fields) {
  std::set<std::multiset<std::array<int64_t, 3>>> regions;
  for (const uint32_t number : fields) {
    const FieldInfo& field = trace.fields()[number];
    const Index& start = field.placement.start;
    const Shape shape = OnGlobalAxes(field.placement, field.shape);
    const Halo halo = OnGlobalAxes(field.placement, field.halo);
    std::multiset<std::array<int64_t, 3>> region;
    for (size_t axis = 0; axis < start.size(); ++axis)
      region.insert({start[axis], shape[axis], halo.empty() ? 0 : halo[axis].lower});
    regions.insert(std::move(region));
  }
  return regions;
}

Process JoinProcesses(const Trace& source) {
  Process joined = source.processes.front();
  joined.origin.rank = 0;
  joined.origin.rank_count = 1;
  // The same program on another number of ranks is no twin of this one.
  joined.origin.build_id += " on " + std::to_string(RankCount(source));
  for (const Process& process : std::span(source.processes).subspan(1)) {
    joined.notes.insert(joined.notes.end(), process.notes.begin(), process.notes.end());
    if (!joined.whole() || (process.whole() && process.ending != Ending::kStopped)) continue;
    joined.ending = process.ending;
    joined.cut_reason = process.cut_reason;
  }
  if (const std::string ranks = source.MissingRanks(); !ranks.empty()) {
    joined.notes.insert(joined.notes.begin(),
                        {Note::Kind::kUnseen, "", "there is no file of " + ranks});
  }
  return joined;
}

class Joiner {
 public:
  Joiner(const std::shared_ptr<const Trace>& source, const JoinRules& rules)
      : source_(*source),
        rules_(rules),
        groups_(GroupCalls(source_)),
        store_(std::make_shared<JoinedFields>(source)),
        joined_(TraceOutline(source_)) {}

  Trace Run() {
    joined_.processes = {JoinProcesses(source_)};
    for (const std::string& stage : source_.stages()) joined_.AddStage(stage);
    AddCalls();
    for (std::vector<CaptureId>& pieces : GroupCaptures()) AddCapture(pieces);
    // What is declined is not missing as well.
    joined_.ignores = [declined = std::move(declined_)](const std::string& path,
                                                        const std::string* field) {
      return field != nullptr && declined.contains({path, *field});
    };
    joined_.store = joined_.joined = store_;
    return std::move(joined_);
  }

 private:
  void AddCalls() {
    std::vector<CallId> firsts(groups_.count, kNone);
    std::vector<CallStatus> statuses(groups_.count);
    for (CallId id = 0; id < source_.calls().size(); ++id) {
      const uint32_t group = groups_.of_call[id];
      firsts[group] = std::min(firsts[group], id);
      statuses[group] = std::max(statuses[group], source_.calls()[id].status);
    }
    std::vector<uint64_t> numbers(source_.stages().size());
    for (uint32_t group = 0; group < groups_.count; ++group) {
      const Call& first = source_.calls()[firsts[group]];
      CallDetails details = source_.CallDetailsOf(firsts[group]);
      std::erase_if(details.meta,
                    [&](const MetaItem& item) { return groups_.part_keys.contains(item.key); });
      const CallId parent = first.parent == kNone ? kNone : groups_.of_call[first.parent];
      // A filter on numbers has dropped calls, and must find the others by theirs.
      const bool keeps_numbers = !source_.processes.front().filter.text().calls.empty();
      joined_.AddCall({.stage = first.stage,
                       .parent = parent < group ? parent : kNone,
                       .site = first.site,
                       .status = statuses[group],

                       .number = keeps_numbers ? first.number : numbers[first.stage]++},
                      std::move(details));
    }
  }

  // The pieces of each joined field, in order of capture.
  [[nodiscard]] std::vector<std::vector<CaptureId>> GroupCaptures() const {
    std::map<std::tuple<uint32_t, Side, std::string_view, uint32_t>, uint32_t> numbers;
    std::vector<std::vector<CaptureId>> fields;
    MergedOrder order;
    for (const auto& [first, end] : CapturesByRank(source_)) {
      order.NextRank();
      std::map<std::pair<CallId, uint32_t>, uint32_t> repeats;
      for (CaptureId id = first; id < end; ++id) {
        const Capture& capture = source_.captures()[id];
        const uint32_t repeat =
            repeats[{capture.call, (2 * capture.field) + static_cast<uint32_t>(capture.side)}]++;
        const auto [entry, is_new] = numbers.try_emplace(
            {groups_.of_call[capture.call], capture.side, source_.FieldOf(id).name, repeat},
            fields.size());
        if (is_new) fields.emplace_back();
        fields[entry->second].push_back(id);
        order.Visit(entry->second);
      }
    }
    const std::vector<uint32_t> positions = order.Positions();
    std::vector<std::vector<CaptureId>> ordered(fields.size());
    for (size_t i = 0; i < fields.size(); ++i) ordered[positions[i]] = std::move(fields[i]);
    return ordered;
  }

  void AddCapture(const std::vector<CaptureId>& pieces) {
    const FieldInfo& first = source_.FieldOf(pieces.front());
    Capture capture = source_.captures()[pieces.front()];
    capture.call = groups_.of_call[capture.call];
    const bool is_placed = !first.placement.empty() ||
                           (pieces.size() == 1 && rules_.placed_names.contains(first.name));
    auto outcome = is_placed ? store_->Join(pieces) : store_->Share(pieces);
    const bool is_partial = std::holds_alternative<std::string>(outcome);
    if (is_partial) {
      Decline(capture, first.name, std::get<std::string>(outcome));
      if (is_placed || !rules_.keeps_partial || !IsFloating(first.type) ||
          !rules_.wants(joined_.PathOf(capture.call), first.name))
        return;
      outcome = store_->Share({pieces.front()});
    }
    capture.locator = std::get<uint64_t>(outcome);
    capture.replaced =
        std::ranges::all_of(pieces, [&](CaptureId id) { return source_.captures()[id].replaced; });
    capture.has_summary = capture.has_summary && !is_placed;
    const auto [entry, is_new] =
        fields_.try_emplace({capture.field, is_placed, is_partial}, joined_.fields().size());
    if (is_new) joined_.AddField(is_placed ? GlobalField(first) : first);
    capture.field = entry->second;
    joined_.EditField(capture.field).terms.is_partial = is_partial;
    joined_.AddCapture(capture);
  }

  void Decline(const Capture& capture, const std::string& name, const std::string& fault) {
    const std::string& path = joined_.PathOf(capture.call);
    Process& process = joined_.processes.front();
    // The ranks of a job that was stopped have come unequally far.
    if (process.ending == Ending::kStopped && fault.find("cover") != std::string::npos) {
      joined_.SetStatus(capture.call, CallStatus::kOpen);
      return;
    }
    const std::string subject = std::string(SideName(capture.side)) + " " + name + " of " + path;
    if ((rules_.wants && !rules_.wants(path, name)) || !declined_.emplace(path, name).second)
      return;
    process.notes.push_back({Note::Kind::kUnseen, name,
                             subject + "#" + std::to_string(joined_.calls()[capture.call].number) +
                                 " is not compared: " + fault});
  }

  const Trace& source_;
  const JoinRules& rules_;
  CallGroups groups_;
  std::shared_ptr<JoinedFields> store_;
  Trace joined_;
  std::map<std::tuple<uint32_t, bool, bool>, uint32_t> fields_;
  std::set<std::pair<std::string, std::string>> declined_;
};

}  // namespace

std::set<std::string> PlacedNames(const Trace& trace) {
  std::set<std::string> names;
  for (const FieldInfo& field : trace.fields()) {
    if (!field.placement.empty()) names.insert(field.name);
  }
  return names;
}

bool HasBlocks(const Trace& trace) {
  if (PlacedNames(trace).empty()) return false;
  for (const auto& [rank, fields] : PlacedFields(trace)) {
    std::map<std::pair<std::string_view, Shape>, Index> starts;
    for (const uint32_t number : fields) {
      const FieldInfo& field = trace.fields()[number];
      const auto& [shape, start, blocking] = field.placement;
      if (blocking || starts.try_emplace({field.name, shape}, start).first->second != start)
        return true;
    }
  }
  return false;
}

bool AreDecomposedDifferently(const Trace& first, const Trace& second) {
  if (PlacedNames(first).empty() && PlacedNames(second).empty()) return false;
  if (RankCount(first) != RankCount(second) || HasBlocks(first) || HasBlocks(second)) return true;
  const auto others = PlacedFields(second);
  return std::ranges::any_of(PlacedFields(first), [&](const auto& rank) {
    const auto other = others.find(rank.first);
    if (other == others.end()) return false;
    const auto own = Regions(first, rank.second);
    const auto theirs = Regions(second, other->second);
    // One side may have recorded fewer fields.
    return !std::ranges::includes(own, theirs) && !std::ranges::includes(theirs, own);
  });
}

Trace JoinTrace(const std::shared_ptr<const Trace>& source, const JoinRules& rules) {
  return Joiner(source, rules).Run();
}

}  // namespace stagescope
