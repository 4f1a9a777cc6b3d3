#include "nonfinite/births.hpp"

#include <algorithm>

#include "base/meta_roles.hpp"

namespace stagescope {
namespace {

using Scope = Expectations::Scope;

// A stencil or a product adds about as many cells as it had along their edge, or more.
bool IsSmallAddition(uint64_t fresh, uint64_t earlier) {
  return fresh == 1 ? earlier >= 2 : 4 * fresh <= earlier;
}

}  // namespace

BirthJudge::Outcome BirthJudge::Judge(CaptureId capture, Family family,
                                      std::span<const TaintedSource> sources) {
  const Capture& details = trace_.captures()[capture];
  History& history = histories_[{trace_.RankOf(details.call), trace_.calls()[details.call].stage,
                                 graph_.NameOf(capture), details.side, family}];
  Case given{capture, family, graph_.CountOf(capture, family), sources, history};
  uint64_t signature = details.field;
  for (const TaintedSource& source : sources) {
    given.all_expected = given.all_expected && taints_[source.taint].expected;
    given.all_steady = given.all_steady && taints_[source.taint].steady;
    const auto [count, first] = CellsOf(graph_.SummaryOf(source.capture), family);
    signature = (((signature * 0x9E3779B97F4A7C15U) + count) * 0x9E3779B97F4A7C15U) + first;
  }
  if (sources.empty()) return FromNothing(given);

  Outcome outcome;
  const bool has_precedent = given.all_steady && history.precedent != kNone &&
                             history.signature == signature &&
                             trace_.captures()[history.precedent].field == details.field;
  if (given.count == 0) {
    // Nothing is born, which is worth remembering.
  } else if (sources.front().relation == Relation::kView) {
    outcome = FromViews(given);
  } else if (has_precedent) {
    const bool grew = given.count > graph_.CountOf(history.precedent, family);
    if (grew || given.all_expected) {
      outcome.born = MeasureGrowth(graph_, capture, family, std::span(&history.precedent, 1), true,
                                   given.all_expected);
    }
    outcome.steady = history.precedent_was_steady;
  } else {
    outcome = FromSources(given);
  }
  if (outcome.born.total() > 0 && ScopeOf(capture, outcome.born) == Scope::kAllCells) {
    outcome.expected = true;
  }
  Remember(given, signature, outcome);
  return outcome;
}

void BirthJudge::Remember(const Case& given, uint64_t signature, Outcome& outcome) {
  History& history = given.history;
  const bool grew = outcome.born.total() > 0 || !outcome.steady;
  // A stage that adds cells in two calls running, each time to more of them, spreads them.
  if (history.doubtful_birth != kNone && history.doubtful_signature != signature && grew &&
      (outcome.doubtful || outcome.born.total() == 0)) {
    const CaptureId earlier = births_[history.doubtful_birth].capture;
    for (size_t i = history.doubtful_birth; i < births_.size() && births_[i].capture == earlier &&
                                            FamilyOf(births_[i].kind) == given.family;
         ++i) {
      births_[i].withdrawn = true;
    }
    history.spreads = true;
    outcome = {.steady = false};
  }
  history.doubtful_birth = outcome.doubtful ? static_cast<uint32_t>(births_.size()) : kNone;
  history.doubtful_signature = signature;
  if (outcome.born.total() > 0 && !outcome.expected) return;
  history.signature = signature;
  history.precedent = given.capture;
  history.precedent_was_steady = outcome.steady;
}

Scope BirthJudge::ScopeOf(CaptureId capture, const Growth& growth) const {
  Scope scope = Scope::kAllCells;
  for (const Special kind : {kNan, kPositiveInf, kNegativeInf}) {
    if (growth.fresh[kind].count == 0) continue;
    scope = std::min(scope, expectations_.ScopeOf(trace_.PathOf(trace_.CallOf(capture)),
                                                  trace_.FieldOf(capture), kind));
  }
  return scope;
}

CaptureId BirthJudge::DebutOf(CaptureId capture) {
  const auto key = [&](CaptureId id) {
    const CallId call = trace_.CallOf(id);
    return std::tuple(trace_.RankOf(call), PartOf(trace_.InheritedMeta(call)),
                      trace_.FieldOf(id).shape);
  };
  Debuts& debuts = debuts_[graph_.NameOf(capture)];
  for (CaptureId& id = debuts.searched; id <= capture; ++id) {
    if (graph_.NameOf(id) == graph_.NameOf(capture)) debuts.first.try_emplace(key(id), id);
  }
  return debuts.first.at(key(capture));
}

BirthJudge::Outcome BirthJudge::FromNothing(const Case& given) {
  Growth born = MeasureGrowth(graph_, given.capture, given.family, {}, true);
  if (born.total() == 0) {  // All in the halo.
    for (const Special kind : {kNan, kPositiveInf, kNegativeInf}) {
      const auto [count, first] = graph_.SummaryOf(given.capture).special[kind];
      if (FamilyOf(kind) == given.family) born.fresh[kind] = {count, first};
    }
    return {.born = born, .expected = true};
  }
  const FieldInfo& field = trace_.FieldOf(given.capture);
  const CallId call = trace_.CallOf(given.capture);
  // One sign may be declared, as a mask's is, while the other is an overflow.
  Growth undeclared = born;
  for (const Special kind : {kPositiveInf, kNegativeInf}) {
    if (expectations_.ScopeOf(trace_.PathOf(call), field, kind) != Scope::kNone) {
      undeclared.fresh[kind] = {};
    }
  }
  const Scope scope = ScopeOf(given.capture, born);
  if (scope == Scope::kNone) return {.born = undeclared};
  if (const CaptureId debut = scope == Scope::kFirstCells ? DebutOf(given.capture) : given.capture;
      debut != given.capture) {
    const Growth further =
        MeasureGrowth(graph_, given.capture, given.family, std::span(&debut, 1), true, true);
    if (further.total() > 0) return {.born = further};
  }
  return {.born = born, .expected = true};
}

// A view cannot spread anything, unless it is a broadcast.
BirthJudge::Outcome BirthJudge::FromViews(const Case& given) {
  const FieldInfo& field = trace_.FieldOf(given.capture);
  uint64_t available = 0;
  std::vector<CaptureId> earlier;
  for (const TaintedSource& source : given.sources) {
    available += graph_.CountOf(source.capture, given.family);
    if (Footprint::Of(trace_, given.capture).SameLayout(Footprint::Of(trace_, source.capture))) {
      earlier.push_back(source.capture);
    }
  }
  for (size_t axis = 0; axis < field.strides.size(); ++axis) {
    if (field.strides[axis] == 0) available *= static_cast<uint64_t>(field.shape[axis]);
  }
  if (given.count <= available) return {.steady = given.all_steady};
  Growth born = MeasureGrowth(graph_, given.capture, given.family, earlier, true);
  uint64_t excess = given.count - available;
  for (Growth::Cells& cells : born.fresh) {
    if (cells.count > excess) cells = {excess, std::nullopt};
    excess -= cells.count;
  }
  return {.born = born};
}

bool BirthJudge::IsDeliberate(const TaintedSource& source) const {
  const Taint& taint = taints_[source.taint];
  const Birth& birth = births_[taint.birth];
  return taint.expected || (taint.steady && taint.under == kNone && birth.cells > 1 &&
                            (birth.looks_like_padding || birth.harmless_once));
}

BirthJudge::Outcome BirthJudge::FromSources(const Case& given) {
  const Shape& shape = trace_.FieldOf(given.capture).shape;
  std::vector<CaptureId> aligned;
  bool others_could_explain = false;
  uint64_t most = 0;
  for (const TaintedSource& source : given.sources) {
    most = std::max(most, graph_.CountOf(source.capture, given.family));
    if (BroadcastFactor(trace_.FieldOf(source.capture).shape, shape) > 0) {
      aligned.push_back(source.capture);
    } else if (!IsDeliberate(source)) {
      others_could_explain = true;
    }
  }
  if (others_could_explain) return {.steady = given.all_steady && given.count <= most};
  return aligned.empty() ? FromOtherShapes(given) : FromSameShapes(given, aligned);
}

// Every source is padding or a mask, or looks like one, and no cell can be compared with theirs.
BirthJudge::Outcome BirthJudge::FromOtherShapes(const Case& given) {
  const FieldInfo& field = trace_.FieldOf(given.capture);
  const bool moved = std::ranges::any_of(given.sources, [&](const TaintedSource& source) {
    return graph_.CountOf(source.capture, given.family) == given.count &&
           (!given.all_expected || trace_.FieldOf(source.capture).cells() <= field.cells());
  });
  if (moved) return {};
  // What is expected must prove itself harmless; what is not is reported anyway.
  if (!given.all_expected) {
    if (LooksLikePadding(field, graph_.SummaryOf(given.capture), given.family)) return {};
    if (given.count == field.cells() || given.history.spreads) return {.steady = false};
  }
  Outcome outcome = FromNothing(given);
  outcome.doubtful = !given.all_expected && !outcome.expected;
  return outcome;
}

BirthJudge::Outcome BirthJudge::FromSameShapes(const Case& given,
                                               std::span<const CaptureId> earlier) {
  Growth growth = MeasureGrowth(graph_, given.capture, given.family, earlier, false);
  // Values are read where they could change the answer.
  if (given.all_expected ||
      (!given.history.spreads && (growth.total() > 0 || earlier.size() > 1))) {
    growth = MeasureGrowth(graph_, given.capture, given.family, earlier, true, given.all_expected);
  }
  const uint64_t fresh = growth.total();
  const bool moved = given.count == growth.earlier && !IsSmallAddition(fresh, growth.earlier);
  // Summaries cannot show that a few cells are among those of a mask.
  if (given.all_expected && !growth.from_values &&
      std::ranges::none_of(earlier, [&](CaptureId source) {
        const auto [count, first] = CellsOf(graph_.SummaryOf(source), given.family);
        const bool may_have_shrunk =
            graph_.NameOf(source) == graph_.NameOf(given.capture) &&
            count != HaloCells(trace_.FieldOf(source)) &&
            first <= CellsOf(graph_.SummaryOf(given.capture), given.family).first;
        return may_have_shrunk || count <= given.count;
      })) {
    return FromNothing(given);
  }
  const bool has_turned = fresh > 0 && growth.keeps_earlier;
  if (fresh == 0 || (moved && !has_turned)) return {.steady = given.all_steady};
  if (given.all_expected) return {.born = growth};

  const size_t dimensions = trace_.FieldOf(given.capture).shape.size();
  bool apart = given.all_steady && IsSmallAddition(fresh, growth.earlier);
  if (growth.from_values) {
    // Even a one-sided stencil takes one of the directions in which the cells could spread.
    apart = growth.keeps_earlier &&
            (growth.fresh_on_frontier == 0 ||
             (given.all_steady && 2 * dimensions * growth.fresh_on_frontier < growth.frontier));
  }
  if (apart && !given.history.spreads) return {.born = growth, .doubtful = true};
  if (growth.fresh_on_frontier > 0 && !given.all_steady) given.history.spreads = true;
  return {.steady = false};
}

}  // namespace stagescope
