#include "match/pairing.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/recent_map.hpp"
#include "match/alignment.hpp"
#include "match/conformed_run.hpp"
#include "match/serial_order.hpp"
#include "trace/conform.hpp"

namespace stagescope {
namespace {

using CallList = std::vector<CallId>;
using Both = std::array<CallList, 2>;

// The stages that the other trace has only as the start of longer paths.
std::vector<bool> StagesThatArePrefixes(const Trace& trace, const Trace& other) {
  const std::set<std::string> others(other.stages().begin(), other.stages().end());
  std::vector<bool> is_prefix;
  for (const std::string& path : trace.stages()) {
    const auto inside = others.lower_bound(path + "/");
    is_prefix.push_back(!others.contains(path) && inside != others.end() &&
                        inside->starts_with(path + "/"));
  }
  return is_prefix;
}

// The kept calls of one trace, as a tree.
struct Tree {
  const Trace& trace;
  CallPairing::Calls& result;
  std::vector<CallId> parent;
  std::vector<CallId> first_child;
  std::vector<CallId> previous_sibling;
  std::vector<CallId> next_sibling;
  std::map<uint32_t, CallList> roots_by_rank;
  bool is_wrapped;

  Tree(const Trace& of, const Trace& other, const Filter& filter, CallPairing::Calls& calls)
      : trace(of), result(calls), is_wrapped(IsWrapped(of) && IsWrapped(other)) {
    const size_t count = trace.calls().size();
    result.partner.assign(count, kNone);
    result.fate.assign(count, Fate::kMissing);
    for (auto* links : {&parent, &first_child, &previous_sibling, &next_sibling}) {
      links->assign(count, kNone);
    }
    const std::vector<bool> is_prefix = StagesThatArePrefixes(trace, other);
    std::vector<CallId> last_child(count, kNone);
    for (CallId id = 0; id < count; ++id) {
      parent[id] = trace.calls()[id].parent;
      if (parent[id] != kNone && (result.fate[parent[id]] != Fate::kMissing ||
                                  (is_wrapped && is_prefix[trace.calls()[parent[id]].stage]))) {
        parent[id] = parent[parent[id]];
      }
      if (!trace.KeptBy(filter, id) ||
          (other.ignores && other.ignores(trace.PathOf(id), nullptr))) {
        result.fate[id] = Fate::kLeftOut;
      } else if (!trace.KeptBy(other.processes.front().filter, id)) {
        result.fate[id] = Fate::kUnrecorded;
      } else if (is_prefix[trace.calls()[id].stage] && !trace.HasCaptures(id)) {
        result.fate[id] = Fate::kOnlyAPrefix;
      } else if (parent[id] == kNone) {
        CallList& roots = roots_by_rank[trace.RankOf(id)];
        if (!roots.empty()) Link(roots.back(), id);
        roots.push_back(id);
      } else {
        if (last_child[parent[id]] == kNone) first_child[parent[id]] = id;
        if (last_child[parent[id]] != kNone) Link(last_child[parent[id]], id);
        last_child[parent[id]] = id;
      }
    }
  }

  void Link(CallId earlier, CallId later) {
    next_sibling[earlier] = later;
    previous_sibling[later] = earlier;
  }

  [[nodiscard]] CallList Children(CallId call) const {
    CallList children;
    for (CallId id = first_child[call]; id != kNone; id = next_sibling[id]) children.push_back(id);
    return children;
  }

  [[nodiscard]] std::string_view PathOrEmpty(CallId call) const {
    return call == kNone ? std::string_view() : trace.PathOf(call);
  }
};

// What the summary of a capture says, at hand for the millions of times that it may be asked.
struct Sketch {
  Side side;
  std::string_view name;
  std::optional<Hash> hash;
  double min;
  double max;
};
using Sketches = std::vector<Sketch>;

// In bits: how closely two captures agree.
double Agreement(const Sketch& x, const Sketch& y) {
  constexpr double kMostBits = 24;
  if (!x.hash || !y.hash) return 1;
  if (x.hash == y.hash) return kMostBits + 2;
  const double apart = std::abs(x.min - y.min) + std::abs(x.max - y.max);
  const double bits = apart == 0 ? kMostBits : std::log2(std::max(-x.min, x.max) / apart);
  return 1 + (bits > 0 ? std::floor(std::min(bits, kMostBits)) : 0);
}

class Pairer {
 public:
  Pairer(const Trace& reference, const Trace& run, const Filter& filter, CallPairing& pairing)
      : trees_{Tree(reference, run, filter, pairing.reference),
               Tree(run, reference, filter, pairing.run)},
        pairing_(pairing) {
    std::map<std::string_view, uint32_t> numbers;
    for (const std::string& path : reference.stages()) numbers.emplace(path, numbers.size());
    for (const std::string& path : run.stages())
      reference_stages_.push_back(numbers.try_emplace(path, numbers.size()).first->second);
  }

  void Run() {
    for (const auto& [rank, roots] : trees_[0].roots_by_rank) {
      PairSiblings({roots, trees_[1].roots_by_rank[rank]});
    }
    Descend();
    PairOrphansByMeta();
    Descend();
    for (const size_t side : {0U, 1U}) SettleUnpaired(trees_[side], trees_[1 - side]);
  }

 private:
  void Join(CallId reference, CallId run) {
    trees_[0].result.partner[reference] = run;
    trees_[1].result.partner[run] = reference;
    trees_[0].result.fate[reference] = trees_[1].result.fate[run] = Fate::kPaired;
    if (trees_[0].first_child[reference] != kNone) waiting_.push_back(reference);
  }

  void Descend() {
    while (!waiting_.empty()) {
      const CallId call = waiting_.back();
      waiting_.pop_back();
      PairSiblings({trees_[0].Children(call), trees_[1].Children(trees_[0].result.partner[call])});
    }
  }

  // The unpaired calls, in groups of one key and in their old order.
  template <class Key, class Each>
  void ForEachGroup(const Both& calls, Key key_of, Each each) {
    using Keyed = std::pair<decltype(key_of(trees_[0].trace, 0)), CallId>;
    std::array<std::vector<Keyed>, 2> keyed;
    for (const size_t side : {0U, 1U}) {
      keyed[side].reserve(calls[side].size());
      for (const CallId id : calls[side]) {
        if (trees_[side].result.fate[id] == Fate::kMissing) {
          keyed[side].emplace_back(key_of(trees_[side].trace, id), id);
        }
      }
      if (!std::ranges::is_sorted(keyed[side])) std::ranges::sort(keyed[side]);
    }
    Both group;
    auto run = keyed[1].begin();
    for (auto reference = keyed[0].begin(); reference != keyed[0].end();) {
      const auto& key = reference->first;
      group[0].clear();
      group[1].clear();
      for (; reference != keyed[0].end() && reference->first == key; ++reference) {
        group[0].push_back(reference->second);
      }
      while (run != keyed[1].end() && run->first < key) ++run;
      for (; run != keyed[1].end() && run->first == key; ++run) group[1].push_back(run->second);
      if (!group[1].empty()) each(group);
    }
  }

  void PairSiblings(const Both& calls) {
    const auto path = [&](const Trace& trace, CallId id) {
      const uint32_t stage = trace.calls()[id].stage;
      return &trace == &trees_[0].trace ? stage : reference_stages_[stage];
    };
    ForEachGroup(calls, path, [&](const Both& stage) { PairStage(stage); });
  }

  // All the keys that both sides have, and those of them whose values are all exact.
  [[nodiscard]] std::array<std::vector<std::string>, 2> CommonKeys(const Both& calls) const {
    std::array<std::map<std::string, bool>, 2> is_inexact;
    for (const size_t side : {0U, 1U}) {
      for (const CallId id : calls[side]) {
        for (const auto& [key, value] : trees_[side].trace.MetaOf(id))
          is_inexact[side][key] |= IsInexact(value);
      }
    }
    std::array<std::vector<std::string>, 2> common;
    for (const auto& [key, inexact] : is_inexact[0]) {
      if (!is_inexact[1].contains(key)) continue;
      common[0].push_back(key);
      if (!inexact && !is_inexact[1][key]) common[1].push_back(key);
    }
    return common;
  }

  // Groups by the values of `keys`.
  template <class Each>
  void ForEachMetaGroup(const Both& calls, const std::vector<std::string>& keys, Each each) {
    const auto values = [&](const Trace& trace, CallId id) {
      uint64_t hash = 0;
      const std::vector<MetaItem> meta = trace.MetaOf(id);
      for (const std::string_view key : keys) {
        const MetaValue* value = FindMeta(meta, key);
        const std::string text = value == nullptr ? std::string(1, '\0') : MetaText(*value);
        // A counter stands for itself, so that calls mostly come sorted.
        const auto counter = ParseNumber<uint32_t>(text);
        hash = (hash * 0x9E3779B97F4A7C15U) + (counter && std::to_string(*counter) == text
                                                   ? *counter
                                                   : std::hash<std::string>()(text));
      }
      return hash;
    };
    ForEachGroup(calls, values, each);
  }

  // The usual case, which needs each call's meta values only once.
  [[nodiscard]] bool AreInStep(const Both& calls) const {
    const auto is_alike = [&](CallId a, CallId b) {
      return trees_[0].trace.MetaOf(a) == trees_[1].trace.MetaOf(b);
    };
    return !Varies(calls, &Call::process) && !Varies(calls, &Call::thread) &&
           std::ranges::equal(calls[0], calls[1], is_alike);
  }

  void PairStage(const Both& calls) {
    if (AreInStep(calls)) {
      PairInOrder(calls);
      return;
    }
    const auto common = CommonKeys(calls);
    const std::vector<std::string>& keys = common[0];
    const std::vector<std::string>& exact_keys = common[1];
    if (keys.empty()) {
      // Only one of them has this loop in parallel.
      pairing_.needed_hindsight |= trees_[0].is_wrapped;
      PairAlike(calls);
      return;
    }
    bool any_shared = false;
    ForEachMetaGroup(calls, keys, [&](const Both& group) {
      any_shared = true;
      PairAlike(group);
    });

    if (exact_keys.size() < keys.size()) {
      const std::vector<double> reach = HalfSpacings(calls[0], keys);
      ForEachMetaGroup(calls, exact_keys, [&](const Both& group) {
        any_shared = PairNearlyEqual(group, keys, reach) || any_shared;
      });
    }
    // To Serialbox, savepoints with other meta-info are other savepoints.
    const bool are_savepoints = trees_[0].trace.pads_shapes && trees_[1].trace.pads_shapes;
    // Code before two different calls is different code.
    const bool is_own_code = trees_[0].is_wrapped && keys.front() == kBeforeKey;
    if (any_shared || are_savepoints || is_own_code || calls[0].size() != calls[1].size()) return;
    PairAlike(calls);
    pairing_.needed_hindsight = true;
    pairing_.paired_despite_meta.try_emplace(trees_[0].trace.PathOf(calls[0].front()),
                                             calls[0].front());
  }

  // For each key, half the least distance between two of the reference's values.
  [[nodiscard]] std::vector<double> HalfSpacings(const CallList& calls,
                                                 const std::vector<std::string>& keys) const {
    std::vector<double> spacings;
    for (const std::string_view key : keys) {
      std::set<double> values;
      for (const CallId id : calls) values.insert(NumberOf(0, id, key));
      double& spacing = spacings.emplace_back(HUGE_VAL);
      for (auto value = values.begin(); std::next(value) != values.end(); ++value) {
        spacing = std::min(spacing, (*std::next(value) - *value) / 2);
      }
    }
    return spacings;
  }

  [[nodiscard]] double NumberOf(size_t side, CallId call, std::string_view key) const {
    const std::vector<MetaItem> meta = trees_[side].trace.MetaOf(call);
    const MetaValue* value = FindMeta(meta, key);
    const double number = value == nullptr ? 0 : MetaNumber(*value).value_or(0);
    return std::isnan(number) ? 0 : number;
  }

  // Walks both lists in the order of their numbers, and pairs those within float32 drift.
  bool PairNearlyEqual(Both calls, const std::vector<std::string>& keys,
                       const std::vector<double>& reach) {
    constexpr double kDrift = 1e-5;
    const auto numbers = [&](size_t side, CallId id) {
      std::vector<double> values;
      values.reserve(keys.size());
      for (const std::string_view key : keys) values.push_back(NumberOf(side, id, key));
      return values;
    };
    for (const size_t side : {0U, 1U}) {
      std::ranges::stable_sort(calls[side], {}, [&](CallId id) { return numbers(side, id); });
    }
    bool any = false;
    for (size_t i = 0, j = 0; i < calls[0].size() && j < calls[1].size();) {
      const auto a = numbers(0, calls[0][i]);
      const auto b = numbers(1, calls[1][j]);
      size_t key = 0;
      while (key < a.size() &&
             (a[key] == b[key] ||
              std::abs(a[key] - b[key]) < std::min(kDrift * std::abs(a[key]), reach[key]))) {
        ++key;
      }
      if (key == a.size()) {
        pairing_.needed_hindsight |= trees_[0].trace.calls()[calls[0][i]].number !=
                                     trees_[1].trace.calls()[calls[1][j]].number;
        Join(calls[0][i++], calls[1][j++]);
        any = true;
      } else {
        ++(a[key] < b[key] ? i : j);
      }
    }
    return any;
  }

  template <class Property>
  [[nodiscard]] bool Varies(const Both& calls, Property property) const {
    for (const size_t side : {0U, 1U}) {
      const auto& all = trees_[side].trace.calls();
      for (const CallId id : calls[side]) {
        if (all[id].*property != all[calls[side].front()].*property) return true;
      }
    }
    return false;
  }

  // Calls that neither path nor meta values tell apart.
  void PairAlike(const Both& calls) {
    if (!Varies(calls, &Call::process)) {
      PairInOrder(calls);
      return;
    }
    const auto ordinal = [](const Trace& trace, CallId id) -> std::string_view {
      return trace.ProcessOf(id).ordinal;
    };
    ForEachGroup(calls, ordinal, [&](const Both& group) { PairInOrder(group); });
    MarkUnpaired(calls, Fate::kAmbiguous);
  }

  void MarkUnpaired(const Both& calls, Fate why) {
    for (const size_t side : {0U, 1U}) {
      for (const CallId id : calls[side]) {
        Fate& fate = trees_[side].result.fate[id];
        if (fate == Fate::kMissing) fate = why;
      }
    }
  }

  void PairInOrder(Both calls) {
    for (const size_t side : {0U, 1U}) {
      const auto thread = [&](CallId id) { return trees_[side].trace.calls()[id].thread; };
      if (std::ranges::adjacent_find(calls[side], std::not_equal_to(), thread) == calls[side].end())
        continue;
      if (!trees_[side].is_wrapped || !SortAsIfSerial(trees_[side].trace, calls[side])) {
        MarkUnpaired(calls, Fate::kAmbiguous);
        return;
      }
      pairing_.needed_hindsight = true;
    }
    if (calls[0].size() == calls[1].size()) {
      for (size_t i = 0; i < calls[0].size(); ++i) Join(calls[0][i], calls[1][i]);
      return;
    }
    const size_t fewer = calls[1].size() < calls[0].size() ? 1 : 0;
    const Process& process = trees_[fewer].trace.ProcessOf(calls[fewer].front());
    const bool ended_early = !process.whole() || process.ending == Ending::kStopped;
    const auto partners = AlignInOrder(calls[fewer].size(),
                                       ended_early ? calls[fewer].size() : calls[1 - fewer].size(),
                                       [&](size_t i, size_t j) {
                                         return fewer == 0 ? LikenessOf(calls[0][i], calls[1][j])
                                                           : LikenessOf(calls[0][j], calls[1][i]);
                                       });
    for (size_t i = 0; i < partners.size(); ++i) {
      Join(calls[0][fewer == 0 ? i : partners[i]], calls[1][fewer == 0 ? partners[i] : i]);
    }
    if (!ended_early) pairing_.needed_hindsight = true;
    if (partners.size() < calls[fewer].size()) MarkUnpaired(calls, Fate::kUnaligned);
  }

  Likeness LikenessOf(CallId reference, CallId run) {
    const auto& [a, b] = trees_;
    Likeness likeness;
    likeness.bits +=
        a.PathOrEmpty(a.previous_sibling[reference]) == b.PathOrEmpty(b.previous_sibling[run]);
    likeness.bits += a.PathOrEmpty(a.next_sibling[reference]) == b.PathOrEmpty(b.next_sibling[run]);
    // A call that only holds others is known by its first child.
    while (!a.trace.HasCaptures(reference) && a.first_child[reference] != kNone &&
           b.first_child[run] != kNone) {
      reference = a.first_child[reference];
      run = b.first_child[run];
    }
    const Sketches& others = SketchesOf(1, run);
    likeness.is_exact = likeness.bits == 2;
    for (const Sketch& first : SketchesOf(0, reference)) {
      for (const Sketch& second : others) {
        if (first.side != second.side || first.name != second.name) continue;
        likeness.bits += Agreement(first, second);
        likeness.is_exact = likeness.is_exact && first.hash && first.hash == second.hash;
      }
    }
    return likeness;
  }

  const Sketches& SketchesOf(size_t side, CallId call) {
    const Trace& trace = trees_[side].trace;
    Sketches& sketches = sketches_[side].At(call);
    for (const CaptureId id :
         sketches.empty() ? trace.CapturesOf(call) : std::vector<CaptureId>()) {
      const FieldInfo& field = trace.FieldOf(id);
      const Summary summary = trace.DetailsOf(id).summary;
      sketches.push_back(
          {trace.SideOf(id), field.name,
           trace.captures()[id].has_summary ? std::optional(summary.hash) : std::nullopt,
           summary.Min(field.type).Real(), summary.Max(field.type).Real()});
    }
    return sketches;
  }

  // Meta values that name one call on each side pair them even when their parents did not pair.
  void PairOrphansByMeta() {
    Both orphans;
    for (const size_t side : {0U, 1U}) {
      const Tree& tree = trees_[side];
      for (CallId id = 0; id < tree.parent.size(); ++id) {
        if (tree.result.fate[id] == Fate::kMissing && !tree.trace.MetaOf(id).empty()) {
          orphans[side].push_back(id);
        }
      }
    }
    const auto name = [](const Trace& trace, CallId id) {
      auto meta = trace.InheritedMeta(id);
      std::ranges::sort(meta, {}, &MetaItem::key);
      return std::tuple(trace.RankOf(id), trace.PathOf(id), DescribeMeta(meta));
    };
    ForEachGroup(orphans, name, [&](const Both& group) {
      if (group[0].size() == 1 && group[1].size() == 1) Join(group[0][0], group[1][0]);
    });
  }

  // Calls inside an ambiguous one are ambiguous, and those that the other side stopped before are
  // unrecorded.
  static void SettleUnpaired(Tree& tree, const Tree& other) {
    const bool stopped = std::ranges::any_of(other.trace.processes, [](const Process& process) {
      return process.ending == Ending::kStopped;
    });
    std::map<uint32_t, CallId> last_paired;
    for (CallId id = 0; stopped && id < tree.parent.size(); ++id) {
      if (tree.result.fate[id] == Fate::kPaired) last_paired[tree.trace.RankOf(id)] = id;
    }
    for (CallId id = 0; id < tree.parent.size(); ++id) {
      Fate& fate = tree.result.fate[id];
      if (fate != Fate::kMissing) continue;
      const CallId parent = tree.parent[id];
      const Fate parent_fate = parent == kNone ? Fate::kPaired : tree.result.fate[parent];
      const bool parent_ran_whole =
          parent != kNone && parent_fate == Fate::kPaired &&
          other.trace.calls()[tree.result.partner[parent]].status != CallStatus::kOpen;
      const auto last = last_paired.find(tree.trace.RankOf(id));
      if (parent_fate != Fate::kPaired) {
        fate = parent_fate;
      } else if (last != last_paired.end() && !parent_ran_whole &&
                 (id > last->second || tree.trace.IsConcurrent(tree.trace.calls()[id].stage))) {
        fate = Fate::kUnrecorded;
      }
    }
  }

  std::array<Tree, 2> trees_;
  CallPairing& pairing_;
  CallList waiting_;
  std::vector<uint32_t> reference_stages_;  // By the run's stage.
  std::array<RecentMap<CallId, Sketches, std::hash<CallId>, 1 << 14U>, 2> sketches_;
};

}  // namespace

CallPairing PairCalls(const Trace& reference, const Trace& run, const Filter& filter) {
  CallPairing pairing;
  Pairer(reference, run, filter, pairing).Run();
  return pairing;
}

}  // namespace stagescope
