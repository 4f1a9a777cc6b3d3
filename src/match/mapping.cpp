#include "match/mapping.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/transformed.hpp"
#include "match/mapped_fields.hpp"

namespace stagescope {
namespace {

// What becomes of one call of the reference.
struct Plan {
  std::string path;
  std::vector<MetaItem> captured;
  bool renamed = false;
  bool dropped = false;
  CallId fused_into = kNone;
  CallId mapped = kNone;
};

std::vector<std::string> NamesInPaths(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    for (const std::string_view name : SplitUnescaped(path, '/')) names.emplace_back(name);
  }
  return names;
}

// While the run is still to come, its rules are all that shows how it spells its stages.
std::vector<std::string> RunPathsIn(const Mapping& mapping) {
  std::vector<std::string> paths;
  for (const StageRule& rule : mapping.stages) {
    if (rule.run) paths.push_back(rule.run->text());
  }
  for (const FieldRule& rule : mapping.fields) paths.push_back(rule.stage);
  return paths;
}

class Mapper {
 public:
  Mapper(const Trace& source, const Mapping& mapping, const Trace* run)
      : source_(source),
        mapping_(mapping),
        run_(run),
        plans_(source.calls().size()),
        used_(mapping.stages.size()) {
    const Respeller whole =
        run != nullptr ? Respeller(source.stages(), run->stages()) : Respeller();
    const Respeller each(NamesInPaths(source.stages()),
                         NamesInPaths(run != nullptr ? run->stages() : RunPathsIn(mapping)));
    for (const std::string& path : source.stages()) {
      matches_.push_back(RulesFor(path));
      respelled_.push_back(
          whole(path) != path ? whole(path) : Join(Transformed(NamesInPaths({path}), each), "/"));
    }
    std::map<std::tuple<CallId, uint32_t, uint32_t>, CallId> latest;
    next_sibling_.assign(source.calls().size(), kNone);
    for (CallId id = 0; id < source.calls().size(); ++id) {
      const Call& call = source.calls()[id];
      const auto [entry, is_new] = latest.try_emplace({call.parent, call.process, call.thread}, id);
      if (!is_new) next_sibling_[std::exchange(entry->second, id)] = id;
    }
  }

  void MapCalls(Trace& mapped) {
    for (CallId id = 0; id < plans_.size(); ++id) PlanCall(id);
    DropEmptiedContainers();
    std::map<std::pair<uint32_t, uint32_t>, uint64_t> numbers;
    for (CallId id = 0; id < plans_.size(); ++id) {
      Plan& plan = plans_[id];
      if (plan.fused_into != kNone) plan.mapped = plans_[plan.fused_into].mapped;
      if (plan.dropped || plan.fused_into != kNone) continue;
      Call call = source_.calls()[id];
      std::vector<MetaItem> meta = plan.captured;
      // A call that has moved out of its parents takes their meta values along.
      for (; call.parent != kNone && !IsInside(id, call.parent);
           call.parent = source_.calls()[call.parent].parent) {
        AddMissing(meta, source_.MetaOf(call.parent));
      }
      if (call.parent != kNone) call.parent = plans_[call.parent].mapped;
      call.stage = mapped.AddStage(plan.path);
      if (plan.renamed) call.number = numbers[{call.process, call.stage}]++;
      CallDetails details = meta.empty() ? CallDetails() : source_.CallDetailsOf(id);
      AddMissing(details.meta, meta);
      plan.mapped = meta.empty() ? mapped.AddCallLike(call, source_, id)
                                 : mapped.AddCall(call, std::move(details));
    }
  }

  // A fused call has the inputs that came from outside it, and the last value of each output. Those
  // that it read again itself, the run need not have.
  void MapCaptures(Trace& mapped, MappedFields& fields) const {
    std::map<CallId, std::vector<CaptureId>> fused;
    for (CaptureId id = 0; id < source_.captures().size(); ++id) {
      const CallId call = source_.CallOf(id);
      if (fusing_.contains(call) || plans_[call].fused_into != kNone) {
        fused[plans_[call].mapped].push_back(id);
      }
    }
    for (CaptureId id = 0; id < source_.captures().size(); ++id) {
      const CallId call = plans_[source_.CallOf(id)].mapped;
      if (call == kNone) continue;
      bool superseded = false;
      bool read_again = false;
      const bool is_input = source_.SideOf(id) == Side::kInput;
      const auto group = fused.find(call);
      for (const CaptureId other :
           group == fused.end() ? std::span<const CaptureId>() : group->second) {
        if (source_.FieldOf(other).name != source_.FieldOf(id).name) continue;
        const bool other_is_output = source_.SideOf(other) == Side::kOutput;
        superseded = superseded || (is_input ? other < id : other > id && other_is_output);
        read_again = read_again || (!is_input && other > id);
      }
      if (!superseded) fields.Add(mapped, call, id, read_again);
    }
  }

  void RequireAllUsed() const {
    for (size_t i = 0; i < used_.size(); ++i) {
      const StageRule& rule = mapping_.stages[i];
      for (const PathPattern& pattern : rule.reference) {
        RequireMatch(rule, pattern, source_, "reference");
      }
      if (!rule.ignore && run_ != nullptr && run_->processes.front().whole() &&
          run_->processes.front().ending != Ending::kStopped &&
          !run_->processes.front().filter.DropsCalls()) {
        RequireMatch(rule, *rule.run, *run_, "run");
      }
      if (!used_[i] && !rule.ignore) {
        throw Error(
            rule.where +
            (rule.reference.size() > 1
                 ? ": these stages never run one after another in the reference; list them in order"
                 : ": an earlier rule takes every call that this one matches"));
      }
    }
  }

 private:
  static void RequireMatch(const StageRule& rule, const PathPattern& pattern, const Trace& trace,
                           const char* name) {
    if (std::ranges::any_of(trace.stages(),
                            [&](const auto& path) { return pattern.Match(path).has_value(); })) {
      return;
    }
    throw Error(rule.where + ": the " + name + " has no stage " + Quoted(pattern.text()) + "; " +
                DescribeNearest(pattern.text(), trace.stages()) +
                ". --map none leaves the mapping out");
  }

  static void AddMissing(std::vector<MetaItem>& meta, std::span<const MetaItem> more) {
    for (const MetaItem& item : more) {
      if (FindMeta(meta, item.key) == nullptr && meta.size() < kMaxMetaValues) meta.push_back(item);
    }
  }

  [[nodiscard]] bool IsInside(CallId call, CallId parent) const {
    return !plans_[parent].dropped && plans_[call].path.starts_with(plans_[parent].path + "/");
  }

  [[nodiscard]] std::vector<std::pair<size_t, std::vector<MetaItem>>> RulesFor(
      const std::string& path) const {
    std::vector<std::pair<size_t, std::vector<MetaItem>>> matches;
    for (size_t i = 0; i < mapping_.stages.size(); ++i) {
      const StageRule& rule = mapping_.stages[i];
      for (const PathPattern& pattern : rule.reference) {
        if (auto meta = pattern.Match(path)) matches.emplace_back(i, std::move(*meta));
        if (!rule.ignore) break;
      }
    }
    return matches;
  }

  // The calls after `first` that a rule fuses with it; none if they are not there.
  [[nodiscard]] std::optional<std::vector<CallId>> Followers(const StageRule& rule,
                                                             CallId first) const {
    std::vector<CallId> followers;
    for (const PathPattern& pattern : std::span(rule.reference).subspan(1)) {
      first = next_sibling_[first];
      if (first == kNone || !pattern.Match(source_.PathOf(first))) return std::nullopt;
      followers.push_back(first);
    }
    return followers;
  }

  void PlanCall(CallId id) {
    Plan& plan = plans_[id];
    if (plan.fused_into != kNone) return;
    const CallId parent = source_.calls()[id].parent;
    plan.path = respelled_[source_.calls()[id].stage];
    if (parent != kNone && plans_[parent].renamed &&
        source_.PathOf(id).starts_with(source_.PathOf(parent))) {
      plan.path = plans_[parent].path + plan.path.substr(source_.PathOf(parent).size());
      plan.renamed = true;
    }
    plan.dropped =
        parent != kNone &&
        (plans_[parent].dropped || plans_[parent].fused_into != kNone || fusing_.contains(parent));
    for (const auto& [number, captured] : matches_[source_.calls()[id].stage]) {
      const StageRule& rule = mapping_.stages[number];
      const auto followers = rule.ignore ? std::vector<CallId>() : Followers(rule, id);
      if (!followers) continue;
      used_[number] = true;
      plan.dropped = rule.ignore;
      if (rule.ignore) return;
      std::vector<MetaItem> known = captured;
      AddMissing(known, source_.InheritedMeta(id));
      const auto path = rule.run->Fill(known);
      if (!path) {
        throw Error(rule.where + ": " + Quoted(rule.run->text()) +
                    " has a {key} that is neither in 'reference' nor a meta value of " +
                    Quoted(source_.PathOf(id)));
      }
      plan = {.path = *path, .captured = captured, .renamed = true};
      if (!followers->empty()) fusing_.insert(id);
      for (const CallId follower : *followers) plans_[follower].fused_into = id;
      return;
    }
  }

  // A stage that only held others, which have all moved out of it, is not missing from the run.
  void DropEmptiedContainers() {
    std::vector<bool> had_child(plans_.size());
    std::vector<bool> has_child(plans_.size());
    for (auto id = static_cast<CallId>(plans_.size()); id-- > 0;) {
      Plan& plan = plans_[id];
      const bool in_run = run_ != nullptr && std::ranges::count(run_->stages(), plan.path) > 0;
      if (had_child[id] && !has_child[id] && !plan.renamed && !in_run && !source_.HasCaptures(id)) {
        plan.dropped = true;
      }
      const CallId parent = source_.calls()[id].parent;
      if (parent == kNone) continue;
      had_child[parent] = true;
      if (!plan.dropped && plan.fused_into == kNone && IsInside(id, parent)) {
        has_child[parent] = true;
      }
    }
  }

  const Trace& source_;
  const Mapping& mapping_;
  const Trace* run_;
  std::vector<std::string> respelled_;  // By stage.
  std::vector<Plan> plans_;
  std::vector<bool> used_;
  std::vector<std::vector<std::pair<size_t, std::vector<MetaItem>>>> matches_;  // By stage.
  std::vector<CallId> next_sibling_;
  std::set<CallId> fusing_;
};

}  // namespace

bool NeedsMapping(const Trace& reference, const Mapping& mapping, const Trace& run) {
  return !mapping.stages.empty() || !mapping.fields.empty() ||
         !Respeller(reference.stages(), run.stages()).empty() ||
         !Respeller(reference.FieldNames(), run.FieldNames()).empty();
}

Trace MapReference(std::shared_ptr<const Trace> reference, const Mapping& mapping, const Trace* run,
                   bool strict) {
  const Trace& source = *reference;
  Trace mapped{TraceOutline(source)};
  mapped.ignores = [mapping](const std::string& path, const std::string* field) {
    const auto covers_stage = [&](const StageRule& rule) {
      for (size_t end = path.size(); rule.ignore && rule.run && end != std::string::npos && end > 0;
           end = path.rfind('/', end - 1)) {
        if (rule.run->Match(std::string_view(path).substr(0, end))) return true;
      }
      return false;
    };
    const auto covers_field = [&](const FieldRule& rule) {
      return rule.ignore && GlobMatches(rule.run.empty() ? rule.reference : rule.run, *field) &&
             rule.CoversStage(path);
    };
    return field == nullptr ? std::ranges::any_of(mapping.stages, covers_stage)
                            : std::ranges::any_of(mapping.fields, covers_field);
  };
  const auto fields = std::make_shared<MappedFields>(
      std::move(reference), mapping.fields,
      run == nullptr ? Respeller() : Respeller(source.FieldNames(), run->FieldNames()));
  Mapper mapper(source, mapping, run);
  mapper.MapCalls(mapped);
  if (strict) mapper.RequireAllUsed();
  mapper.MapCaptures(mapped, *fields);
  if (strict) fields->RequireAllUsed(mapped, run);
  mapped.store = fields;
  return mapped;
}

}  // namespace stagescope
