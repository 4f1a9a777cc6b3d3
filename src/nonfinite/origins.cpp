#include "nonfinite/origins.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "nonfinite/exchanges.hpp"
#include "nonfinite/taint_tracer.hpp"

namespace stagescope {
namespace {

// What becomes of a taint: the earliest heir that survives, or else the one that lasts longest.
struct TaintFate {
  TaintId next = kNone;
  TaintId last = kNone;
  bool survives = false;
};

std::vector<TaintFate> FatesOf(const TaintGraph& graph) {
  std::vector<TaintFate> fates(graph.taints.size());
  for (auto id = static_cast<TaintId>(fates.size()); id-- > 0;) {
    TaintFate& fate = fates[id];
    if (graph.taints[id].is_last && !fate.survives) fate = {kNone, id, true};
    if (fate.last == kNone) fate.last = id;
    for (const TaintId source : graph.SourcesOf(id)) {
      TaintFate& earlier = fates[source];
      if (fate.survives ||
          (!earlier.survives && (earlier.last == kNone || fate.last >= earlier.last))) {
        earlier = {id, fate.last, fate.survives};
      }
    }
  }
  return fates;
}

void TracePath(const Trace& trace, const TaintGraph& graph, const std::vector<TaintFate>& fates,
               SpecialOrigin& origin) {
  std::vector<CaptureId>& path = origin.path;
  for (TaintId id = fates[origin.birth.taint].next; id != kNone; id = fates[id].next) {
    const CaptureId capture = graph.taints[id].capture;
    if (trace.SideOf(capture) == Side::kInput && fates[id].next != kNone) continue;
    if (path.size() == 64 * kPathEnds) {
      path.erase(path.begin() + kPathEnds, path.end() - kPathEnds);
    }
    path.push_back(capture);
    ++origin.path_length;
  }
  if (path.size() > 2 * kPathEnds) path.erase(path.begin() + kPathEnds, path.end() - kPathEnds);
  if (!origin.survives) origin.ended_by = graph.taints[fates[origin.birth.taint].last].ended_by;
}

// Every field has been searched by now; one that is not floating-point holds nothing to find.
Account AccountFor(const OriginSearch& search, const Expectations& expected) {
  const Trace& trace = search.graph->trace();
  Ledger ledger(nullptr, trace, Filter());
  for (const Skipped& skipped : trace.skipped) {
    if (skipped.may_hold_values)
      ledger.Add({.kind = Gap::Kind::kUnread, .name = skipped.name, .detail = skipped.reason});
  }
  if (trace.RecordedWith("isolate")) ledger.Add({.kind = Gap::Kind::kIsolated});
  for (CallId id = 0; id < trace.calls().size(); ++id) ledger.JudgeCall(false, id, id);
  for (CaptureId id = 0; id < trace.captures().size(); ++id)
    ledger.JudgeField(kNone, id, Verdict::kIdentical);
  for (const SpecialOrigin& origin : search.origins) {
    if (origin.fails()) ledger.JudgeField(kNone, origin.birth.capture, Verdict::kWrong);
  }
  // Whoever marks a field says that NaN is its fill, but xarray gives that to every variable.
  for (const SpecialOrigin& origin : search.origins) {
    const CaptureId capture = origin.birth.capture;
    FieldInfo field = trace.FieldOf(capture);
    if (trace.structure == Structure::kStages || origin.birth.kind != kNan ||
        !origin.birth.expected)
      continue;
    field.fill.reset();
    if (expected.ScopeOf(trace.PathOf(trace.CallOf(capture)), field, kNan) !=
        Expectations::Scope::kNone)
      continue;
    const uint64_t cells = SummaryOf(trace, capture).special[kNan].count;
    ledger.Add({.kind = Gap::Kind::kNanIsFill,
                .call = trace.CallOf(capture),
                .capture = capture,
                .name = field.name,
                .detail = std::to_string(cells) + (cells == 1 ? " cell of" : " cells of")});
  }
  return std::move(ledger).Close(false);
}

Expectations ExpectationsOf(const Trace& trace, const std::string& given) {
  const auto unmatched = Expectations(given).Unmatched(trace.stages(), trace.FieldNames());
  if (!unmatched.empty()) throw Error(unmatched.front());
  const Options& options = trace.processes.front().origin.options;
  const auto recorded = options.find("expect");
  return Expectations(recorded == options.end() ? given : recorded->second + "," + given);
}

}  // namespace

OriginSearch FindOrigins(const LineageGraph& graph, const std::string& expect) {
  const Trace& trace = graph.trace();
  OriginSearch search{.graph = &graph};
  if (trace.IsPartial()) search.notices.push_back({Notice::Kind::kRecordedWithFilters});
  for (const Capture& capture : trace.captures()) {
    search.examined += IsFloating(trace.fields()[capture.field].type);
  }
  if (search.examined == 0) {
    throw Error(Quoted(trace.path) + " holds no floating-point field. Mark some, and record again");
  }
  const Expectations expected = ExpectationsOf(trace, expect);
  const auto [taints, births] = TraceTaints(graph, expected);
  const std::vector<TaintFate> fates = FatesOf(taints);
  std::vector<bool> spreads(births.size());
  for (const Taint& taint : taints.taints) {
    if (!taint.steady) spreads[taint.birth] = true;
  }
  for (const Birth& birth : births) {
    if (birth.cause != kNone) spreads[birth.cause] = true;
  }

  const auto [order, sender] = FollowExchanges(graph, births);
  std::vector<bool> lives_on(births.size());
  for (uint32_t id = 0; id < births.size(); ++id) {
    if (sender[id] == kNone) continue;
    spreads[sender[id]] = true;
    if (!births[id].expected && fates[births[id].taint].survives) lives_on[sender[id]] = true;
  }

  using Sort = std::tuple<uint32_t, uint32_t, uint32_t, Side, Special, bool, bool>;
  std::map<Sort, uint32_t> firsts;
  // For each birth, the origin that stands for it.
  std::vector<uint32_t> listed_as(births.size(), kNone);
  const auto listed = [&](uint32_t birth) { return birth == kNone ? kNone : listed_as[birth]; };
  for (const uint32_t id : order) {
    const Birth& birth = births[id];
    listed_as[id] = listed(sender[id] != kNone ? sender[id] : birth.follows);
    const Capture& capture = trace.captures()[birth.capture];
    if (sender[id] != kNone)
      search.origins[listed_as[id]].receivers.insert(trace.RankOf(capture.call));
    if (birth.withdrawn || sender[id] != kNone) continue;
    const bool survives = fates[birth.taint].survives || lives_on[id];
    const auto position = static_cast<uint32_t>(search.origins.size());
    const auto sort = [&](bool fate) {
      return Sort(trace.RankOf(capture.call), trace.calls()[capture.call].stage,
                  graph.NameOf(birth.capture), capture.side, birth.kind, fate, birth.expected);
    };
    const uint32_t first = firsts.try_emplace(sort(survives), position).first->second;
    listed_as[id] = first;
    if (first != position && ++search.origins[first].repeats >= kMostAlike) continue;
    listed_as[id] = position;
    SpecialOrigin origin{
        .birth = birth, .survives = survives, .spreads = spreads[id], .first_alike = first};
    if (const auto gone = firsts.find(sort(false)); survives && gone != firsts.end()) {
      origin.first_gone = gone->second;
    }
    origin.birth.cause = listed(birth.cause);
    origin.birth.follows = listed(birth.follows);
    TracePath(trace, taints, fates, origin);
    search.origins.push_back(std::move(origin));
  }
  static_cast<Account&>(search) = AccountFor(search, expected);
  return search;
}

}  // namespace stagescope
