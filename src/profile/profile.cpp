#include "profile/profile.hpp"

#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/enum_words.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "profile/host_clocks.hpp"
#include "profile/intervals.hpp"

namespace stagescope {
namespace {

double Seconds(uint64_t ns) { return static_cast<double>(ns) / 1e9; }

// The nearest path around this one that `known` holds, or an empty one.
template <class Paths>
std::string_view Around(std::string_view path, const Paths& known) {
  for (size_t end = path.rfind('/'); end != std::string_view::npos; end = path.rfind('/')) {
    path = path.substr(0, end);
    if (known.contains(path)) return path;
  }
  return {};
}

// Gathers the calls of one row.
struct Tally {
  std::string_view stage;
  StageProfile row;
  uint64_t inclusive_ns = 0;
  uint64_t exclusive_ns = 0;
  uint64_t recorder_ns = 0;
  std::optional<uint64_t> enqueue_ns;
  uint64_t ns_with_bytes = 0;
  uint64_t ns_with_operations = 0;
  std::map<uint32_t, double> firsts;  // By process.
  std::vector<double> later;

  void Add(const CallTimes& times, CallId call, bool is_recursive) {
    const Work& work = times.trace().WorkOf(call);
    const uint64_t ns = times.InclusiveNs(call);
    if (!is_recursive) inclusive_ns += ns;
    exclusive_ns += times.ExclusiveNs(call);
    recorder_ns += times.RecorderNs(call);
    if (const DeviceTime* time = times.trace().DeviceTimeOf(call)) {
      enqueue_ns = enqueue_ns.value_or(0) + time->enqueue_ns;
    } else if (work.device != DeviceUse::kNone) {
      row.lacks_device_time = true;
    }
    if (work.kind != StageKind::kNone) row.kind = work.kind;
    row.is_added = row.is_added || work.added_ns;
    row.bytes += work.bytes;
    row.operations += work.operations;
    if (work.bytes > 0) ns_with_bytes += ns;
    if (work.operations > 0) ns_with_operations += ns;
    row.latest = Seconds(ns);
    ++row.calls;
    if (times.trace().calls()[call].status == CallStatus::kFailed) ++row.failed_calls;
    if (!firsts.try_emplace(times.trace().calls()[call].process, row.latest).second)
      later.push_back(row.latest);
  }

  StageProfile Finish() {
    const auto rate = [](uint64_t amount, uint64_t ns) {
      return ns == 0 ? std::nullopt : std::optional(static_cast<double>(amount) / Seconds(ns));
    };
    std::vector<double> first = Transformed(firsts, [](const auto& each) { return each.second; });
    row.stage = row.name = stage;
    row.inclusive = Seconds(inclusive_ns);
    row.exclusive = Seconds(exclusive_ns);
    row.recorder = Seconds(recorder_ns);
    if (enqueue_ns) row.enqueue = Seconds(*enqueue_ns);
    row.first = Statistics::Of(first).mean;
    row.later = Statistics::Of(later.empty() ? first : later);
    row.bytes_per_second = rate(row.bytes, ns_with_bytes);
    row.operations_per_second = rate(row.operations, ns_with_operations);
    return row;
  }
};

class GroupBuilder {
 public:
  GroupBuilder(const CallTimes& times, bool flat)
      : times_(times), trace_(times.trace()), flat_(flat) {}

  void Add(CallId call, StageKind kind) {
    const uint32_t stage = trace_.calls()[call].stage;
    const auto [known, is_new] = stages_.try_emplace(stage);
    Known& entry = known->second;
    if (is_new) {
      const std::string_view path = trace_.stages()[stage];
      const std::string_view key = flat_ ? LastName(path) : path;
      entry.row = rows_by_key_.try_emplace(key, rows_.size()).first->second;
      if (entry.row == rows_.size()) rows_.push_back({.stage = key});
      paths_.insert(path);
      for (auto outer = Around(path, paths_); flat_ && !outer.empty();
           outer = Around(outer, paths_)) {
        entry.is_recursive = entry.is_recursive || LastName(outer) == key;
      }
    }
    entry.inclusive_ns += times_.InclusiveNs(call);
    Cover(call);
    rows_[entry.row].Add(times_, call, entry.is_recursive);
    if (const DeviceTime* time = trace_.DeviceTimeOf(call)) {
      if (kind == StageKind::kNone) kind = StageKind::kCompute;
      device_.push_back({time, kind, Seconds(times_.ExclusiveNs(call))});
    }
    EntryFor(by_kind_, kind) += times_.ExclusiveNs(call);
  }

  void Finish(ProfileGroup& group) {
    if (!device_.empty()) {
      group.device = ProfileDevices(trace_, device_);
      elapsed_ns_ = 0;
      for (auto& [rank, busy] : busy_) elapsed_ns_ += busy.Covered();
      elapsed_ns_ -= std::min(elapsed_ns_, recorder_ns_);
    }
    uint64_t total_ns = 0;
    for (const auto& [stage, entry] : stages_) {
      if (Around(trace_.stages()[stage], paths_).empty()) total_ns += entry.inclusive_ns;
    }
    // Unbalanced marks let a stage outlast the outermost one.
    group.total = Seconds(std::max(total_ns, elapsed_ns_));
    group.elapsed = Seconds(elapsed_ns_);
    std::ranges::transform(by_kind_, group.by_kind.begin(), Seconds);
    if (flat_) {
      for (Tally& row : rows_) group.stages.push_back(row.Finish());
      std::ranges::stable_sort(group.stages, std::greater(), &StageProfile::exclusive);
    } else {
      FinishTree(group);
    }
    for (const StageProfile& stage : group.stages) group.recorder += stage.recorder;
  }

 private:
  struct Known {
    size_t row = 0;
    bool is_recursive = false;  // Its time is in that of a call of the same name around it.
    uint64_t inclusive_ns = 0;
  };

  // Counts the part of the call that no earlier one of its rank has covered.
  void Cover(CallId call) {
    const Origin& origin = trace_.ProcessOf(call).origin;
    if (std::exchange(rank_, origin.rank) != origin.rank) covered_until_ = 0;
    const uint64_t begin = origin.started_clock_ns + trace_.BeginNs(call);
    const uint64_t end = origin.started_clock_ns + times_.EndNs(call);
    if (!trace_.device_times.empty()) {
      busy_[origin.rank].Add(begin, end);
      recorder_ns_ += times_.RecorderNs(call);
    }
    if (const DeviceTime* time = trace_.DeviceTimeOf(call)) {
      const uint64_t started = origin.started_clock_ns + time->begin_ns;
      busy_[origin.rank].Add(started, started + time->duration_ns);
    }
    if (trace_.WorkOf(call).added_ns) {
      if (Around(trace_.PathOf(call), paths_).empty()) elapsed_ns_ += times_.InclusiveNs(call);
    } else if (end > covered_until_) {
      elapsed_ns_ += std::min(end - std::max(begin, covered_until_), times_.InclusiveNs(call));
      covered_until_ = end;
    }
  }

  void FinishTree(ProfileGroup& group) {
    std::map<std::string_view, std::vector<size_t>> children;
    for (size_t row = rows_.size(); row-- > 0;) {
      children[Around(rows_[row].stage, paths_)].push_back(row);
    }
    std::vector<std::pair<size_t, size_t>> waiting;
    for (const size_t row : children[""]) waiting.emplace_back(row, 0);
    while (!waiting.empty()) {
      const auto [row, depth] = waiting.back();
      waiting.pop_back();
      StageProfile& stage = group.stages.emplace_back(rows_[row].Finish());
      stage.depth = depth;
      if (depth > 0) stage.name.erase(0, Around(stage.stage, paths_).size() + 1);
      if (stage.stage.empty()) continue;  // The outermost rows, itself included, have that key.
      for (const size_t child : children[rows_[row].stage]) waiting.emplace_back(child, depth + 1);
    }
  }

  const CallTimes& times_;
  const Trace& trace_;
  bool flat_;
  uint32_t rank_ = 0;
  uint64_t covered_until_ = 0;
  uint64_t elapsed_ns_ = 0;
  // Work on streams comes in no order, so with any of it `elapsed_ns_` is taken from these.
  std::map<uint32_t, Intervals> busy_;  // By rank.
  uint64_t recorder_ns_ = 0;
  std::vector<DeviceCall> device_;
  std::unordered_map<uint32_t, Known> stages_;
  std::set<std::string_view> paths_;
  std::map<std::string_view, size_t> rows_by_key_;
  std::vector<Tally> rows_;
  std::array<uint64_t, kStageKinds> by_kind_{};
};

std::vector<Imbalance> Imbalances(const CallTimes& times, const std::vector<bool>& kept) {
  const Trace& trace = times.trace();
  std::map<uint32_t, std::map<uint32_t, double>> by_stage;
  std::set<uint32_t> ranks;
  for (CallId id = 0; trace.has_several_ranks() && id < trace.calls().size(); ++id) {
    if (!kept[id]) continue;
    by_stage[trace.calls()[id].stage][trace.RankOf(id)] += Seconds(times.ExclusiveNs(id));
    ranks.insert(trace.RankOf(id));
  }
  std::vector<Imbalance> imbalances;
  if (ranks.size() < 2) return imbalances;
  for (auto& [stage, seconds] : by_stage) {
    Imbalance& row =
        imbalances.emplace_back(Imbalance{.stage = trace.stages()[stage], .least = HUGE_VAL});
    for (const uint32_t rank : ranks) {
      if (seconds[rank] > row.most)
        std::tie(row.most, row.slowest_rank) = std::pair(seconds[rank], rank);
      row.least = std::min(row.least, seconds[rank]);
      row.mean += seconds[rank] / static_cast<double>(ranks.size());
    }
  }
  std::ranges::stable_sort(imbalances, std::greater(),
                           [](const Imbalance& row) { return row.most - row.mean; });
  return imbalances;
}

Notices NoticesOf(const CallTimes& times) {
  using enum Notice::Kind;
  const Trace& trace = times.trace();
  Notices notices = DeviceNotices(trace);
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    const Call& call = trace.calls()[id];
    const auto note = [&](Notice::Kind kind) {
      CountIn(notices, {.kind = kind, .trace = &trace, .call = id});
    };
    if (call.status == CallStatus::kOpen) {
      note(kOpenInProfile);
    } else if (call.parent != kNone && call.thread == trace.calls()[call.parent].thread &&
               times.EndNs(id) > times.EndNs(call.parent)) {
      note(kOutlivesParent);
    }
    if (times.IsOverdrawn(id)) note(kOverdrawn);
  }
  std::ranges::sort(notices, {}, &Notice::kind);
  if (std::ranges::any_of(trace.fields(),
                          [](const FieldInfo& field) { return field.found.has_value(); }))
    notices.push_back({kSlowedByWrapping});
  std::set<std::pair<Notice::Kind, std::string>> of_processes;
  if (const std::string ranks = trace.MissingRanks(); !ranks.empty())
    of_processes.emplace(kMissingRanks, ranks);
  for (const Process& process : trace.processes) {
    if (!process.whole()) of_processes.emplace(kCutShort, process.cut_reason);
    for (const Note& note : process.notes) {
      if (note.kind == Note::Kind::kMisuse || note.IsFailure())
        of_processes.emplace(kRecorded, note.Headline());
    }
  }
  for (const auto& [kind, text] : of_processes) notices.push_back({kind, {text}});
  std::ranges::move(AlignHosts(times).notices, std::back_inserter(notices));
  return notices;
}

}  // namespace

double ProfileGroup::KindShare(StageKind kind) const {
  const double all = std::reduce(by_kind.begin(), by_kind.end());
  return all > 0 ? EntryFor(by_kind, kind) / all : 0;
}

double ProfileGroup::TransferShare() const {
  return KindShare(StageKind::kUpload) + KindShare(StageKind::kDownload) +
         KindShare(StageKind::kExchange);
}

std::vector<bool> KeptCalls(const Trace& trace, const Filter& filter) {
  const auto stages =
      Transformed(trace.stages(), [&](auto& path) { return filter.KeepsStage(path); });
  std::vector<bool> kept(trace.calls().size());
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    const Call& call = trace.calls()[id];
    const bool is_inside = call.parent != kNone && stages[trace.calls()[call.parent].stage];
    kept[id] = stages[call.stage] && filter.KeepsRank(trace.RankOf(id)) &&
               (is_inside ? kept[call.parent] : filter.KeepsNumber(call.number));
  }
  return kept;
}

Profile BuildProfile(const CallTimes& times, const ProfileOptions& options) {
  const Trace& trace = times.trace();
  const std::vector<bool> kept = KeptCalls(trace, options.filter);
  const bool by_thread = options.grouping == Grouping::kThread;
  std::map<std::array<uint32_t, 3>, GroupBuilder> builders;
  std::vector<StageKind> kinds(trace.calls().size());
  for (CallId id = 0; id < trace.calls().size(); ++id) {
    const Call& call = trace.calls()[id];
    kinds[id] = trace.WorkOf(id).kind;
    if (kinds[id] == StageKind::kNone && call.parent != kNone) kinds[id] = kinds[call.parent];
    if (!kept[id]) continue;
    const std::array key = {options.grouping == Grouping::kWhole ? 0 : trace.RankOf(id),
                            by_thread ? call.process : 0, by_thread ? call.thread : 0};
    builders.try_emplace(key, times, options.flat).first->second.Add(id, kinds[id]);
  }
  if (builders.empty()) throw Error("the filters match no call of " + Quoted(trace.path));

  Profile profile{.trace = &trace,
                  .flat = options.flat,
                  .imbalances = Imbalances(times, kept),
                  .notices = NoticesOf(times)};
  for (auto& [key, builder] : builders) {
    ProfileGroup& group = profile.groups.emplace_back();
    if (options.grouping != Grouping::kWhole) group.rank = key[0];
    if (by_thread) group.process = key[1];
    if (by_thread) group.thread = key[2];
    builder.Finish(group);
  }
  return profile;
}

}  // namespace stagescope
