#include "trace/trace.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "trace/event_files.hpp"

namespace stagescope {

uint32_t Trace::AddStage(const std::string& stage) {
  const auto [entry, is_new] = stage_numbers_.try_emplace(stage, stages_.size());
  if (!is_new) return entry->second;
  stages_.push_back(stage);
  latest_calls_.emplace_back(kNone, false);
  return entry->second;
}

void Trace::RenameStage(uint32_t stage, const std::string& name) {
  stage_numbers_.erase(std::exchange(stages_[stage], name));
  stage_numbers_[name] = stage;
}

uint32_t Trace::AddField(FieldInfo field) {
  fields_.push_back(std::move(field));
  return static_cast<uint32_t>(fields_.size() - 1);
}

CallId Trace::Append(const Call& call, Ends ends) {
  const auto id = static_cast<CallId>(calls_.size());
  if (id + 2 == kNone)
    throw Error(Quoted(path) + " is over the limit of 4 billion calls. Record with --stage");
  if (call.stage >= stages_.size() || call.process >= processes.size() ||
      (call.parent != kNone && call.parent >= id)) {
    throw Error("a call of " + Quoted(path) + " cites what is not there");
  }
  calls_.push_back(call);
  ends_.push_back(ends);
  last_captures_.push_back(kNone);
  auto& [latest, concurrent] = latest_calls_[call.stage];
  if (const CallId other = std::exchange(latest, id); other != kNone && RankOf(other) == RankOf(id))
    concurrent |= calls_[other].thread != call.thread || calls_[other].process != call.process;
  return id;
}

CallId Trace::AddCall(const Call& call, CallDetails details) {
  const CallId id = Append(call, {details.begin_ns & ~kOnDisk});
  held_.resize(id);
  held_.push_back(
      {static_cast<uint32_t>(meta_.size()), static_cast<uint32_t>(details.meta.size())});
  std::ranges::move(details.meta, std::back_inserter(meta_));
  HoldEnd(id, details.end_ns, details.work);
  return id;
}

CallId Trace::AddCallLike(const Call& call, const Trace& source, CallId id) {
  const Ends ends = source.ends_[id];
  return (ends.begin & ends.end) >= kOnDisk ? Append(call, ends)
                                            : AddCall(call, source.CallDetailsOf(id));
}

void Trace::HoldEnd(CallId call, uint64_t end_ns, const Work& work) {
  ends_[call].end = end_ns & ~kOnDisk;
  if (work == Work{}) return;
  if (work_.back() != work) work_.push_back(work);
  held_.resize(calls_.size());
  held_[call].work = static_cast<uint32_t>(work_.size() - 1);
}

CaptureId Trace::AddCapture(Capture capture) {
  const auto id = static_cast<CaptureId>(captures_.size());
  if (capture.call >= calls_.size() || capture.field >= fields_.size() || id + 2 == kNone)
    throw Error("a field of " + Quoted(path) + " cites what is not there");
  capture.previous = std::exchange(last_captures_[capture.call], id);
  captures_.push_back(capture);
  return id;
}

void Trace::Rearrange(const std::vector<CallId>& calls, const std::vector<CaptureId>& captures) {
  const auto permute = [](auto& items, const std::vector<uint32_t>& order) {
    const auto old = items;
    for (size_t i = 0; i < old.size(); ++i) items[i] = old[order[i]];
  };
  std::vector<CallId> position(calls.size());
  for (CallId i = 0; i < calls.size(); ++i) position[calls[i]] = i;
  const auto follow = [&](CallId& call) { call = call == kNone ? kNone : position[call]; };
  if (!held_.empty()) held_.resize(calls_.size());
  permute(held_, calls);
  permute(calls_, calls);
  permute(ends_, calls);
  permute(captures_, captures);
  for (Call& call : calls_) follow(call.parent);
  for (auto& [latest, concurrent] : latest_calls_) follow(latest);
  for (DeviceTime& time : device_times) follow(time.call);
  for (Remark& remark : remarks) follow(remark.call);
  namesakes_.Clear();
  std::ranges::fill(last_captures_, kNone);
  for (CaptureId id = 0; id < captures_.size(); ++id) {
    follow(captures_[id].call);
    captures_[id].previous = std::exchange(last_captures_[captures_[id].call], id);
  }
}

uint64_t Trace::BeginNs(CallId call) const {
  const uint64_t begin = ends_[call].begin;
  return begin < kOnDisk ? begin : events->Load<BeginEvent>(begin - kOnDisk).time_ns;
}

uint64_t Trace::EndNs(CallId call) const {
  const uint64_t end = ends_[call].end;
  return end < kOnDisk ? end : events->Load<EndEvent>(end - kOnDisk).time_ns;
}

Work Trace::WorkOf(CallId call) const {
  if (ends_[call].end >= kOnDisk) return events->Load<EndEvent>(ends_[call].end - kOnDisk).work;
  return work_[call < held_.size() ? held_[call].work : 0];
}

std::vector<MetaItem> Trace::MetaOf(CallId call) const {
  if (ends_[call].begin >= kOnDisk)
    return events->Load<BeginEvent>(ends_[call].begin - kOnDisk).meta;
  const auto first = meta_.begin() + held_[call].first_meta;
  return {first, first + held_[call].meta_count};
}

std::vector<CaptureId> Trace::CapturesOf(CallId call) const {
  size_t count = 0;
  for (CaptureId id = last_captures_[call]; id != kNone; id = captures_[id].previous) ++count;
  std::vector<CaptureId> ids(count);
  for (CaptureId id = last_captures_[call]; id != kNone; id = captures_[id].previous)
    ids[--count] = id;
  return ids;
}

bool Trace::HasMoreCaptures(CallId call, size_t than) const {
  CaptureId id = last_captures_[call];
  for (; id != kNone && than > 0; --than) id = captures_[id].previous;
  return id != kNone;
}

std::vector<CaptureId> Trace::CapturesLike(CallId call, std::string_view name,
                                           uint64_t address) const {
  constexpr size_t kFew = 32;
  return HasMoreCaptures(call, kFew) ? namesakes_.Find(*this, last_captures_[call], name, address)
                                     : CapturesOf(call);
}

std::vector<CaptureId> Trace::CapturesBeside(CaptureId capture) const {
  constexpr size_t kAtAnEnd = 8;
  const CallId call = CallOf(capture);
  if (!IsWide(call)) return CapturesOf(call);
  std::vector<CaptureId> ids =
      CapturesLike(call, FieldOf(capture).name, DetailsOf(capture).address);
  for (CaptureId id : {capture, last_captures_[call]}) {
    for (size_t count = 0; id != kNone && count < kAtAnEnd; ++count, id = captures_[id].previous)
      ids.push_back(id);
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

bool Trace::IsWhole() const {
  return std::ranges::all_of(processes, &Process::whole) && MissingRanks().empty();
}

std::string Trace::MissingRanks(const Filter& wanted) const {
  constexpr size_t kMostNamed = 8;
  std::set<uint32_t> present;
  uint32_t count = 0;
  for (const Process& process : processes) {
    present.insert(process.origin.rank);
    count = std::max(count, process.origin.rank_count);
  }
  if (count < 2 || joined) return {};
  std::vector<std::string> missing;
  constexpr uint32_t kMostSearched = 1U << 24U;
  for (uint32_t rank = 0; rank < std::min(count, kMostSearched) && missing.size() <= kMostNamed;
       ++rank) {
    if (!present.contains(rank) && processes.front().filter.KeepsRank(rank) &&
        wanted.KeepsRank(rank)) {
      missing.push_back(missing.size() == kMostNamed ? "more" : std::to_string(rank));
    }
  }
  if (missing.empty()) return {};
  return (missing.size() == 1 ? "rank " : "ranks ") + Join(missing, ", ") + " of " +
         std::to_string(count);
}

const DeviceTime* Trace::DeviceTimeOf(CallId call) const {
  const auto found = std::ranges::lower_bound(device_times, call, {}, &DeviceTime::call);
  return found != device_times.end() && found->call == call ? &*found : nullptr;
}

bool Trace::KeptBy(const Filter& filter, CallId call) const {
  return filter.KeepsRank(RankOf(call)) &&
         (!filter.DropsCalls() ||
          (filter.KeepsNumber(calls_[call].number) && filter.KeepsStage(PathOf(call))));
}

std::vector<std::string> Trace::FieldNames() const {
  std::set<std::string> names;
  for (const FieldInfo& field : fields_) names.insert(field.name);
  return {names.begin(), names.end()};
}

std::vector<MetaItem> Trace::InheritedMeta(CallId call) const {
  std::vector<MetaItem> items;
  for (; call != kNone; call = calls_[call].parent) {
    auto position = items.begin();
    for (const MetaItem& item : MetaOf(call)) {
      if (FindMeta(items, item.key) == nullptr) position = items.insert(position, item) + 1;
    }
  }
  return items;
}

CallSelector Trace::SelectorOf(CallId call) const {
  CallSelector selector{.path = PathOf(call)};
  if (IsConcurrent(calls_[call].stage)) {
    for (const MetaItem& item : InheritedMeta(call)) {
      selector.conditions.push_back({item.key, MetaText(item.value)});
    }
  }
  if (selector.conditions.empty()) selector.number = calls_[call].number;
  if (has_several_ranks()) {
    selector.conditions.push_back({std::string(kRankKey), std::to_string(RankOf(call))});
  }
  return selector;
}

CallId Trace::Select(const CallSelector& selector) const {
  const auto stage =
      static_cast<uint32_t>(std::ranges::find(stages_, selector.path) - stages_.begin());
  std::vector<CallId> of_stage;
  for (CallId id = 0; id < calls_.size(); ++id) {
    if (calls_[id].stage != stage) continue;
    of_stage.push_back(id);
    if (selector.number && *selector.number != calls_[id].number) continue;
    const std::vector<MetaItem> items = InheritedMeta(id);
    const auto holds = [&](const CallSelector::Condition& condition) {
      if (condition.key == kRankKey && condition.value == std::to_string(RankOf(id))) return true;
      const MetaValue* value = FindMeta(items, condition.key);
      return value != nullptr && MetaMatches(*value, condition.value);
    };
    if (std::ranges::all_of(selector.conditions, holds)) return id;
  }
  const std::string start = "'" + selector.Text() + "' matched no call in " + Quoted(path) + "; ";
  if (of_stage.empty()) throw Error(start + DescribeNearest(selector.path, stages_));
  const std::string last_meta = DescribeMeta(InheritedMeta(of_stage.back()));
  throw Error(start + "its calls run from #" + std::to_string(calls_[of_stage.front()].number) +
              " to #" + std::to_string(calls_[of_stage.back()].number) +
              (last_meta.empty() ? "" : " (" + last_meta + ")"));
}

CaptureId Trace::SelectField(CallId call, const std::string& name, bool input_only) const {
  CaptureId found = kNone;
  std::vector<std::string> names;
  for (const CaptureId id : CapturesOf(call)) {
    if (input_only && captures_[id].side != Side::kInput) continue;
    names.push_back(FieldOf(id).name);
    if (names.back() == name && (found == kNone || captures_[id].side == Side::kOutput)) found = id;
  }
  if (found != kNone) return found;
  const bool is_fortran_cell =
      name.ends_with(')') && std::ranges::count(names, name.substr(0, name.find('('))) > 0;
  throw Error(SelectorOf(call).Text() + " has no " + (input_only ? "input " : "field ") +
              Quoted(name) + "; " +
              (is_fortran_cell ? "cells go in square brackets, and count from 0"
                               : DescribeNearest(name, names)));
}

}  // namespace stagescope
