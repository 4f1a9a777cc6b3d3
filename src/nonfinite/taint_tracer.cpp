#include "nonfinite/taint_tracer.hpp"

#include <algorithm>
#include <array>

#include "base/meta_roles.hpp"
#include "base/reserve.hpp"
#include "nonfinite/survival.hpp"
#include "trace/conform.hpp"

namespace stagescope {
namespace {

// How far back an input that no call wrote is matched with outputs, by its special cells.
constexpr size_t kRecentTaints = 64;

class Tracer {
 public:
  Tracer(const LineageGraph& graph, const Expectations& expectations, TracedTaints& result)
      : graph_(graph),
        trace_(graph.trace()),
        taint_graph_(result.graph),
        taints_(result.graph.taints),
        births_(result.births),
        judge_(graph, expectations, taints_, births_),
        survival_(graph, taints_),
        taints_of_(trace_.captures().size(), {kNone, kNone}) {}

  void Take(CaptureId capture) {
    if (taints_.empty() &&
        graph_.CountOf(capture, kNanFamily) + graph_.CountOf(capture, kInfFamily) == 0) {
      return;
    }
    graph_.SourcesOf(capture, tainted_, links_);
    for (const Family family : {kNanFamily, kInfFamily}) {
      sources_[family].clear();
      for (const auto& [from, relation] : links_) {
        const TaintId taint = taints_of_[from][family];
        if (taint != kNone) sources_[family].push_back({from, relation, taint});
      }
    }
    // NaN first, while the sources of the infinities are as the lineage gave them.
    for (const Family family : {kNanFamily, kInfFamily}) Follow(capture, family);
    survival_.Replace(capture, taints_of_[capture]);
    if (taints_of_[capture] != std::array{kNone, kNone}) tainted_.Add(capture);
  }

 private:
  [[nodiscard]] bool InOtherParts(CaptureId first, CaptureId second) const {
    return AreOtherParts(trace_.InheritedMeta(trace_.CallOf(first)),
                         trace_.InheritedMeta(trace_.CallOf(second)));
  }

  [[nodiscard]] bool IsSameField(CaptureId first, CaptureId second) const {
    return graph_.NameOf(first) == graph_.NameOf(second) &&
           trace_.FieldOf(first).shape == trace_.FieldOf(second).shape;
  }

  [[nodiscard]] bool SameCells(CaptureId first, CaptureId second, Family family) const {
    const auto one = CellsOf(graph_.SummaryOf(first), family);
    const auto other = CellsOf(graph_.SummaryOf(second), family);
    return one.count == other.count && one.first == other.first &&
           trace_.FieldOf(first).cells() == trace_.FieldOf(second).cells();
  }

  void Follow(CaptureId capture, Family family) {
    std::vector<TaintedSource>& sources = sources_[family];
    const bool is_tainted = graph_.CountOf(capture, family) > 0;
    if (sources.empty() && !is_tainted) return;
    survival_.Read(capture, sources, is_tainted);
    if (!sources.empty() && IsExact(sources[0].relation)) {
      if (is_tainted) taints_of_[capture][family] = sources[0].taint;
      return;
    }
    if (!IsFloating(trace_.FieldOf(capture).type)) return;
    if (is_tainted && trace_.FieldOf(capture).found && FindInMemory(capture, family, sources)) {
      AddTaint(capture, family, {});
      return;
    }
    if (is_tainted) Narrow(capture, family, sources);
    if (is_tainted && sources.empty()) Presume(capture, family, sources);
    const BirthJudge::Outcome outcome = judge_.Judge(capture, family, sources);
    if (is_tainted) {
      AddTaint(capture, family, outcome);
      return;
    }
    for (const TaintedSource& source : sources) {
      if (source.relation != Relation::kComputed) continue;
      births_[taints_[source.taint].birth].harmless_once = true;
    }
  }

  // A found field is a part of memory, whatever its name and shape. This makes the earlier outputs
  // there its sources, if they have enough special cells; for an output, those of the calls inside.
  bool FindInMemory(CaptureId capture, Family family, std::vector<TaintedSource>& sources) {
    const uint64_t begin = trace_.DetailsOf(capture).address;
    const uint64_t end = begin + ReachOf(trace_.FieldOf(capture));
    const CallId call = trace_.CallOf(capture);
    const auto& outputs = found_outputs_[{trace_.calls()[call].process, family}];
    std::vector<TaintedSource> found;
    uint64_t cells = 0;
    for (auto at = outputs.lower_bound({begin - std::min(begin, longest_found_), 0});
         begin != 0 && at != outputs.end() && at->first.first < end; ++at) {
      const CaptureId earlier = taints_[at->second].capture;
      if (at->first.second <= begin ||
          (trace_.SideOf(capture) == Side::kOutput && trace_.CallOf(earlier) <= call))
        continue;
      found.push_back({earlier, Relation::kView, at->second});
      cells += graph_.CountOf(earlier, family);
    }
    if (cells < graph_.CountOf(capture, family)) return false;
    sources = std::move(found);
    survival_.Read(capture, sources, true);
    return true;
  }

  // Drops the sources that the special cells cannot have come from.
  void Narrow(CaptureId capture, Family family, std::vector<TaintedSource>& sources) {
    std::erase_if(sources, [&](const TaintedSource& source) {
      if (SameCells(capture, source.capture, family)) return false;
      // A buffer that is only ever read has been filled anew, as with the next batch.
      const bool refilled =
          source.relation == Relation::kChanged && trace_.SideOf(source.capture) == Side::kInput &&
          graph_.CountOf(capture, family) <= graph_.CountOf(source.capture, family);
      const bool is_another_block = source.relation == Relation::kChanged &&
                                    taints_[source.taint].expected &&
                                    InOtherParts(capture, source.capture);
      return refilled || is_another_block ||
             (source.relation == Relation::kPresumed && taints_[source.taint].removed);
    });
    // If only the padding is left, what was born on top of it is gone.
    for (TaintedSource& source : sources) {
      const TaintId under = taints_[source.taint].under;
      if (under != kNone && SameCells(capture, taints_[under].capture, family) &&
          !SameCells(capture, source.capture, family)) {
        source = {taints_[under].capture, source.relation, under};
      }
    }
    // A mask that merely lay beside the real source does not live on in what that spoils.
    const auto deliberate = [&](const TaintedSource& source) {
      return judge_.IsDeliberate(source);
    };
    if (std::ranges::all_of(sources, deliberate)) return;
    std::erase_if(sources, [&](const TaintedSource& source) {
      const uint64_t cells =
          graph_.CountOf(source.capture, family) *
          BroadcastFactor(trace_.FieldOf(source.capture).shape, trace_.FieldOf(capture).shape);
      return deliberate(source) && (cells == 0 || cells > graph_.CountOf(capture, family));
    });
  }

  // For a field with no recorded sources: an output with the same special cells, or the previous
  // values of an output that has no inputs to go by.
  void Presume(CaptureId capture, Family family, std::vector<TaintedSource>& sources) {
    const Capture& details = trace_.captures()[capture];
    if (details.side == Side::kOutput && graph_.Has(details.call, Side::kInput)) return;
    const TaintId match = Recent(capture, [&](const Taint& taint) {
      const Capture& earlier = trace_.captures()[taint.capture];
      if (taint.family != family || !taint.is_last || earlier.side != Side::kOutput) return false;
      const bool same_cells = SameCells(capture, taint.capture, family);
      if (details.side == Side::kInput) return same_cells;
      return IsSameField(capture, taint.capture) && !InOtherParts(capture, taint.capture) &&
             (same_cells ||
              graph_.CountOf(capture, family) > graph_.CountOf(taint.capture, family));
    });
    if (match == kNone) return;
    sources.push_back({taints_[match].capture, Relation::kPresumed, match});
    survival_.Read(capture, sources, true);
  }

  template <class Wanted>
  [[nodiscard]] TaintId Recent(CaptureId capture, Wanted wanted) const {
    const uint32_t rank = trace_.RankOf(trace_.CallOf(capture));
    const size_t oldest = taints_.size() - std::min(taints_.size(), kRecentTaints);
    for (size_t id = taints_.size(); id-- > oldest;) {
      if (trace_.RankOf(trace_.CallOf(taints_[id].capture)) != rank) break;
      if (wanted(taints_[id])) return static_cast<TaintId>(id);
    }
    return kNone;
  }

  // The source that is least likely to be there on purpose.
  [[nodiscard]] TaintId MostSuspicious(std::span<const TaintedSource> sources) const {
    if (sources.empty()) return kNone;
    return std::ranges::min(sources, {},
                            [&](const TaintedSource& source) {
                              const Taint& taint = taints_[source.taint];
                              const Birth& birth = births_[taint.birth];
                              return std::tuple(taint.expected, taint.removed,
                                                taint.steady && birth.looks_like_padding,
                                                taint.steady && birth.harmless_once, taint.birth);
                            })
        .taint;
  }

  void AddTaint(CaptureId capture, Family family, const BirthJudge::Outcome& outcome) {
    const auto id = static_cast<TaintId>(taints_.size());
    const std::vector<TaintedSource>& sources = sources_[family];
    const TaintId main = MostSuspicious(sources);
    Taint taint{.capture = capture,
                .family = family,
                .expected = main == kNone || taints_[main].expected,
                .steady = outcome.steady,
                .first_source = static_cast<uint32_t>(taint_graph_.sources.size())};
    for (const TaintedSource& source : sources) taint_graph_.sources.push_back(source.taint);
    if (main != kNone) {
      taint.birth = taints_[main].birth;
      taint.under = taints_[main].under;
    }
    if (outcome.born.total() > 0) {
      Birth birth{.capture = capture,
                  .expected = outcome.expected,
                  .on_top = main != kNone,
                  .taint = id,
                  .follows = main == kNone ? UnrecordedSource(capture, family) : taint.birth};
      birth.looks_like_padding =
          trace_.calls()[trace_.CallOf(capture)].number == 0 &&
          outcome.born.total() == graph_.CountOf(capture, family) &&
          LooksLikePadding(trace_.FieldOf(capture), graph_.SummaryOf(capture), family);
      const TaintId cause = family == kNanFamily ? MostSuspicious(sources_[kInfFamily]) : kNone;
      if (cause != kNone) {
        birth.cause = taints_[cause].birth;
        taint_graph_.sources.push_back(cause);
      }
      if (taint.expected || !outcome.expected) {
        taint.birth = static_cast<uint32_t>(births_.size());
        taint.under = main;
      }
      taint.expected = taint.expected && outcome.expected;
      for (const Special kind : {kNan, kPositiveInf, kNegativeInf}) {
        birth.kind = kind;
        birth.cells = outcome.born.fresh[kind].count;
        birth.first = outcome.born.fresh[kind].first;
        if (birth.cells > 0) births_.push_back(birth);
      }
    }
    taints_.push_back(taint);
    taints_of_[capture][family] = id;
    survival_.Begin(id);
    if (!trace_.FieldOf(capture).found || trace_.SideOf(capture) == Side::kInput) return;
    const uint64_t begin = trace_.DetailsOf(capture).address;
    const uint64_t reach = ReachOf(trace_.FieldOf(capture));
    found_outputs_[{trace_.calls()[trace_.CallOf(capture)].process, family}]
                  [{begin, begin + reach}] = id;
    longest_found_ = std::max(longest_found_, reach);
  }

  // Where marks do not show what a field was made from, the latest output that could explain it.
  [[nodiscard]] uint32_t UnrecordedSource(CaptureId capture, Family family) const {
    const Capture& details = trace_.captures()[capture];
    const bool has_sources =
        details.side == Side::kOutput && graph_.Has(details.call, Side::kInput);
    const TaintId recent = Recent(capture, [&](const Taint& taint) {
      const Capture& earlier = trace_.captures()[taint.capture];
      if (taint.expected || earlier.call == details.call || earlier.side != Side::kOutput) {
        return false;
      }
      if (!has_sources) return taint.is_last && taint.family >= family;
      // A stage that writes only part of an array leaves what another put in the rest.
      return taint.family == family && IsSameField(capture, taint.capture) &&
             trace_.calls()[earlier.call].stage != trace_.calls()[details.call].stage &&
             CellsOf(graph_.SummaryOf(taint.capture), family).first ==
                 CellsOf(graph_.SummaryOf(capture), family).first;
    });
    return recent == kNone ? kNone : taints_[recent].birth;
  }

  const LineageGraph& graph_;
  const Trace& trace_;
  TaintGraph& taint_graph_;
  std::vector<Taint>& taints_;
  std::vector<Birth>& births_;
  BirthJudge judge_;
  Survival survival_;
  std::vector<std::array<TaintId, kFamilies>> taints_of_;
  // By process and family, and then by their memory.
  std::map<std::pair<uint32_t, Family>, std::map<std::pair<uint64_t, uint64_t>, TaintId>>
      found_outputs_;
  uint64_t longest_found_ = 0;
  SourceFields tainted_{trace_, SourceFields::kOnlyAdded};
  std::vector<Link> links_;
  std::array<std::vector<TaintedSource>, kFamilies> sources_;
};

}  // namespace

TracedTaints TraceTaints(const LineageGraph& graph, const Expectations& expectations) {
  TracedTaints result;
  ReserveLarge(result.graph.taints, graph.trace().captures().size());
  Tracer tracer(graph, expectations, result);
  for (CaptureId capture = 0; capture < graph.trace().captures().size(); ++capture) {
    tracer.Take(capture);
  }
  return result;
}

}  // namespace stagescope
