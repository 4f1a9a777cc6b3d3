#include "trace/trace.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace stagescope {

CallId Trace::AddCall(Call call, std::span<MetaItem> its_meta) {
  call.meta_count = static_cast<uint8_t>(its_meta.size());
  call.first_meta = static_cast<uint32_t>(meta.size());
  std::ranges::move(its_meta, std::back_inserter(meta));
  calls.push_back(call);
  return static_cast<CallId>(calls.size() - 1);
}

Trace Trace::Outline() const {
  Trace outline;
  outline.path = path;
  outline.format = format;
  outline.structure = structure;
  outline.skipped = skipped;
  outline.pads_shapes = pads_shapes;
  outline.processes = processes;
  outline.sites = sites;
  outline.work = work;
  outline.ignores = ignores;
  return outline;
}

bool Trace::IsWhole() const {
  return std::ranges::all_of(processes, &Process::whole) && MissingRanks().empty();
}

std::string Trace::MissingRanks() const {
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
    if (!present.contains(rank) && processes.front().filter.KeepsRank(rank)) {
      missing.push_back(missing.size() == kMostNamed ? "more" : std::to_string(rank));
    }
  }
  if (missing.empty()) return {};
  return (missing.size() == 1 ? "rank " : "ranks ") + Join(missing, ", ") + " of " +
         std::to_string(count);
}

void Trace::Finish() {
  starts_.assign(calls.size() + 2, 0);
  for (const Capture& capture : captures) ++starts_[capture.call + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  by_call_.resize(captures.size());
  for (CaptureId id = 0; id < captures.size(); ++id) {
    by_call_[starts_[captures[id].call + 1]++] = id;
  }

  concurrent_.assign(stages.size(), false);
  std::vector<CallId> latest(stages.size(), kNone);
  for (CallId id = 0; id < calls.size(); ++id) {
    const Call& call = calls[id];
    const CallId previous = std::exchange(latest[call.stage], id);
    if (previous != kNone && RankOf(previous) == RankOf(id) &&
        (calls[previous].thread != call.thread || calls[previous].process != call.process)) {
      concurrent_[call.stage] = true;
    }
  }
  several_ranks_ = std::ranges::any_of(processes, [](const Process& process) {
    return process.origin.rank != 0 || process.origin.rank_count > 1;
  });
}

const DeviceTime* Trace::DeviceTimeOf(CallId call) const {
  const auto found = std::ranges::lower_bound(device_times, call, {}, &DeviceTime::call);
  return found != device_times.end() && found->call == call ? &*found : nullptr;
}

bool Trace::KeptBy(const Filter& filter, CallId call) const {
  return filter.KeepsRank(RankOf(call)) &&
         (!filter.DropsCalls() ||
          (filter.KeepsNumber(calls[call].number) && filter.KeepsStage(PathOf(call))));
}

std::vector<std::string> Trace::FieldNames() const {
  std::set<std::string> names;
  for (const FieldInfo& field : fields) names.insert(field.name);
  return {names.begin(), names.end()};
}

std::vector<MetaItem> Trace::InheritedMeta(CallId call) const {
  std::vector<MetaItem> items;
  for (; call != kNone; call = calls[call].parent) {
    auto position = items.begin();
    for (const MetaItem& item : MetaOf(call)) {
      if (FindMeta(items, item.key) == nullptr) position = items.insert(position, item) + 1;
    }
  }
  return items;
}

CallSelector Trace::SelectorOf(CallId call) const {
  CallSelector selector{.path = PathOf(call)};
  if (IsConcurrent(calls[call].stage)) {
    for (const MetaItem& item : InheritedMeta(call)) {
      selector.conditions.push_back({item.key, MetaText(item.value)});
    }
  }
  if (selector.conditions.empty()) selector.number = calls[call].number;
  if (several_ranks_) {
    selector.conditions.push_back({std::string(kRankKey), std::to_string(RankOf(call))});
  }
  return selector;
}

CallId Trace::Select(const CallSelector& selector) const {
  const auto stage =
      static_cast<uint32_t>(std::ranges::find(stages, selector.path) - stages.begin());
  std::vector<CallId> of_stage;
  for (CallId id = 0; id < calls.size(); ++id) {
    if (calls[id].stage != stage) continue;
    of_stage.push_back(id);
    if (selector.number && *selector.number != calls[id].number) continue;
    const std::vector<MetaItem> items = InheritedMeta(id);
    const auto holds = [&](const CallSelector::Condition& condition) {
      if (condition.key == kRankKey && condition.value == std::to_string(RankOf(id))) return true;
      const MetaValue* value = FindMeta(items, condition.key);
      return value != nullptr && MetaMatches(*value, condition.value);
    };
    if (std::ranges::all_of(selector.conditions, holds)) return id;
  }
  const std::string start = "'" + selector.Text() + "' matched no call in " + Quoted(path) + "; ";
  if (of_stage.empty()) throw Error(start + DescribeNearest(selector.path, stages));
  const std::string last_meta = DescribeMeta(InheritedMeta(of_stage.back()));
  throw Error(start + "its calls run from #" + std::to_string(calls[of_stage.front()].number) +
              " to #" + std::to_string(calls[of_stage.back()].number) +
              (last_meta.empty() ? "" : " (" + last_meta + ")"));
}

CaptureId Trace::SelectField(CallId call, const std::string& name, bool input_only) const {
  CaptureId found = kNone;
  std::vector<std::string> names;
  for (const CaptureId id : CapturesOf(call)) {
    if (input_only && captures[id].side != Side::kInput) continue;
    names.push_back(FieldOf(id).name);
    if (names.back() == name && (found == kNone || captures[id].side == Side::kOutput)) found = id;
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
